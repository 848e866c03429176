"""Operators that run along one axis."""

from typing import List, Optional, Tuple

import torch

from trt_codemod.codemods.helpers.capture import _route


def _doublings(size: int) -> List[int]:
    """The powers of two up to `size`. A size that may vary gets enough of them for 16 million elements."""
    return [2**power for power in range(size.bit_length() if type(size) is int else 24)]


# Each round is a reduction. TensorRT fuses rounds of elementwise steps, and its build time then doubles with each.
def _look_back(t: torch.Tensor, step: int, fill: Optional[int] = None) -> torch.Tensor:
    """The 16 values up to each position that lie `step` apart. Before the start stands `fill`, or the first value."""
    device = None if torch.jit.is_tracing() else t.device  # the older ONNX exporter folds traced sizes on the CPU
    earlier = (torch.arange(t.size(-1), device=device)[:, None] - torch.arange(16, device=device) * step).to(t.device)
    places = earlier.masked_fill(earlier < 0, 0)  # TensorRT-RTX 1.6 cannot build a `clamp` of these ints
    values = t.index_select(t.dim() - 1, places.reshape(-1)).reshape([*t.shape, 16])
    return values if fill is None else values.masked_fill(earlier < 0, fill)


def _cumprod(t: torch.Tensor, dim: int) -> torch.Tensor:
    """`torch.cumprod` as a parallel scan: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and t.dim() > 0:
            dtype = t.dtype if t.is_floating_point() or t.is_complex() else torch.int64
            t = t.transpose(dim, -1).to(torch.promote_types(dtype, torch.float32) if t.is_floating_point() else dtype)
            for step in _doublings(t.size(-1))[::4]:
                t = _look_back(t, step, 1).prod(t.dim())
            return t.transpose(dim, -1).to(dtype).contiguous()
    return torch.cumprod(t, dim)


def _running_best(t: torch.Tensor, dim: int, largest: bool) -> Tuple[torch.Tensor, torch.Tensor]:
    """The largest or smallest value so far and its last position, by a parallel scan."""
    t = t.transpose(dim, -1)
    best = values = t.int() if t.dtype == torch.bool else t
    for step in _doublings(t.size(-1))[::4]:
        best = _look_back(best, step).amax(-1) if largest else _look_back(best, step).amin(-1)
    is_nan = values != values
    is_best = is_nan | ((values == best) & (is_nan.float().cumsum(t.dim() - 1) == 0))
    index = is_best.float() * torch.arange(t.size(-1), device=t.device).float()
    for step in _doublings(t.size(-1))[::4]:
        index = _look_back(index, step).amax(-1)
    best = values.gather(t.dim() - 1, index.long()).to(t.dtype)
    return best.transpose(dim, -1).contiguous(), index.long().transpose(dim, -1).contiguous()


def _cummax(t: torch.Tensor, dim: int) -> Tuple[torch.Tensor, torch.Tensor]:
    """`torch.cummax`, for which TensorRT has no layer."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and t.dim() > 0:
            return torch.return_types.cummax(_running_best(t, dim, largest=True))
    return torch.cummax(t, dim)


def _cummin(t: torch.Tensor, dim: int) -> Tuple[torch.Tensor, torch.Tensor]:
    """`torch.cummin`, for which TensorRT has no layer."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and t.dim() > 0:
            return torch.return_types.cummin(_running_best(t, dim, largest=False))
    return torch.cummin(t, dim)


def _diff(
    t: torch.Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Optional[torch.Tensor] = None,
    append: Optional[torch.Tensor] = None,
) -> torch.Tensor:
    """`torch.diff`, which the older ONNX exporter lacks."""
    if not torch.jit.is_scripting():
        if _route() == "onnx" and n > 0:
            t = t if prepend is None else torch.cat([prepend, t], dim)
            t = (t if append is None else torch.cat([t, append], dim)).transpose(dim, -1)
            for _ in range(n):
                t = t[..., 1:] ^ t[..., :-1] if t.dtype == torch.bool else t[..., 1:] - t[..., :-1]
            return t.transpose(dim, -1).contiguous()
    return torch.diff(t, n, dim, prepend, append)


def _binary_search(edges: torch.Tensor, t: torch.Tensor, right: bool) -> torch.Tensor:
    """How many of the sorted `edges` lie below each value, or at it too if `right`."""
    values, count = t.reshape(-1) if edges.dim() == 1 else t, edges.size(-1)
    found = torch.zeros_like(values, dtype=torch.int64)
    for step in reversed(_doublings(count)):
        inside = found + step <= count
        place = torch.where(inside, found + (step - 1), torch.zeros_like(found))
        edge = edges.index_select(0, place) if edges.dim() == 1 else edges.gather(edges.dim() - 1, place)
        found = torch.where(inside & ~(edge > values if right else edge >= values), found + step, found)
    return found.reshape(t.shape).contiguous()


def _searchsorted(
    sorted_sequence: torch.Tensor,
    t: torch.Tensor,
    out_int32: bool = False,
    right: bool = False,
    side: Optional[str] = None,
) -> torch.Tensor:
    """`torch.searchsorted`, for which TensorRT has no layer."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            found = _binary_search(sorted_sequence, t, right or side == "right")
            return found.int() if out_int32 else found
    return torch.searchsorted(sorted_sequence, t, out_int32=out_int32, right=right, side=side)


def _bucketize(t: torch.Tensor, boundaries: torch.Tensor, out_int32: bool = False, right: bool = False) -> torch.Tensor:
    """`torch.bucketize`, which Torch-TensorRT leaves to PyTorch."""
    if not torch.jit.is_scripting():
        if _route() == "dynamo":
            found = _binary_search(boundaries, t, right)
            return found.int() if out_int32 else found
    return torch.bucketize(t, boundaries, out_int32=out_int32, right=right)
