"""Repeating, dropping and padding axes."""

from typing import List

import torch

from trt_codemod.codemods.helpers.capture import _route
from trt_codemod.codemods.helpers.tensors import _slice


# Torch-TensorRT cannot join scripted lists, but it can slice one that is written out.
def _tile(t: torch.Tensor, counts: List[int]) -> torch.Tensor:
    """`tile` by up to three counts. Torch-TensorRT needs one for every axis."""
    if _route() in ("script", "trace"):
        given = len(counts)
        third, second = counts[-3] if given > 2 else 1, counts[-2] if given > 1 else 1
        return t.repeat([1, 1, 1, 1, 1, 1, 1, 1, 1, third, second, counts[-1]][12 - max(t.dim(), given) :])
    return t.tile(counts)


def _repeat_each(t: torch.Tensor, repeats: int, dim: int) -> torch.Tensor:
    """`repeat_interleave`, which TensorRT mishandles by a size or a negative axis."""
    dim = dim if dim >= 0 else dim + t.dim()
    if not torch.jit.is_scripting():
        if torch.jit.is_tracing() or torch.onnx.is_in_onnx_export():
            counts = [1] * (dim + 1) + [repeats] + [1] * (t.dim() - dim - 1)
            return t.unsqueeze(dim + 1).repeat(counts).flatten(dim, dim + 1)
    return t.repeat_interleave(repeats, dim)


def _squeeze(t: torch.Tensor) -> torch.Tensor:
    """`squeeze`, naming the axes for exporters: TensorRT cannot find them in a dynamic shape."""
    if _route() in ("dynamo", "onnx"):
        for dim in range(t.dim() - 1, -1, -1):
            t = t.select(dim, 0) if t.size(dim) == 1 else t
        return t
    return t.squeeze()


def _trim(t: torch.Tensor, dim: int, before: int, after: int) -> torch.Tensor:
    """Cut both ends off one axis. Torch-TensorRT does not pad by a negative amount."""
    return _slice(t, dim, before, t.size(dim) - after)


def _pad_axis(t: torch.Tensor, dim: int, before: int, after: int, value: float = 0.0) -> torch.Tensor:
    """Constant padding by `cat`, for TensorRT releases whose builder aborts on a pad layer."""
    if _route() in ("eager", "dynamo"):
        return torch.constant_pad_nd(t, [0, 0] * (-1 - dim) + [before, after], value)
    edge = torch.full_like(t.sum(dim, keepdim=True), value).type_as(t)
    if before > 0:
        t = torch.cat([edge.index_select(dim, t.new_zeros([before], dtype=torch.long)), t], dim)
    if after > 0:
        t = torch.cat([t, edge.index_select(dim, t.new_zeros([after], dtype=torch.long))], dim)
    return torch.cat([_slice(t, dim, -before if before < 0 else None, after if after < 0 else None)], dim)
