"""Arithmetic on sizes, and tensors made from them, in forms that let a size vary in an engine."""

from typing import List, Optional

import torch

from trt_codemod.codemods.helpers.capture import _route


def _scaled_size(size: int, factor: float) -> int:
    """`int(size * factor)`. An export gets it in whole numbers, as `int` would fix the size."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and isinstance(factor, (int, float)):
            for parts in range(1, 1001):
                if abs(factor * parts - round(factor * parts)) < 1e-9:
                    return size * round(factor * parts) // parts
    return int(size * factor)


def _offset_range(
    start: float, size: int, dtype: Optional[torch.dtype] = None, device: Optional[torch.device] = None
) -> torch.Tensor:
    """`torch.arange` from a start between 0 and 1, which Torch-TensorRT cannot build up to a size that varies."""
    if not torch.jit.is_scripting():
        if _route() == "dynamo" and (dtype is None or dtype.is_floating_point):
            index, result_dtype = torch.arange(size, device=device), dtype or torch.get_default_dtype()
            return ((index.double() if result_dtype == torch.float64 else index.float()) + start).to(result_dtype)
    return torch.arange(start, size, dtype=dtype, device=device)


def _linspace(
    start: float, end: float, steps: int, dtype: Optional[torch.dtype] = None, device: Optional[torch.device] = None
) -> torch.Tensor:
    """`torch.linspace`. An export gets it from a range, as the operator fixes the number of steps."""
    if not torch.jit.is_scripting():
        is_empty = isinstance(steps, int) and steps == 0
        if _route() in ("dynamo", "onnx") and (dtype is None or dtype.is_floating_point) and not is_empty:
            index, result_dtype = torch.arange(steps, device=device), dtype or torch.get_default_dtype()
            index = index.double() if result_dtype == torch.float64 else index.float()
            if _route() == "dynamo":  # An engine takes no float that is computed from a size.
                first, last = (torch.ones_like(index) * bound for bound in (start, end))
                return (index * (last - first) / index.max().clamp(min=1) + first).to(result_dtype)
            return (index * (end - start) / index[-1:].clamp(min=1) + start).to(result_dtype)
        return torch.linspace(start, end, steps, dtype=dtype, device=device)
    # The ONNX export of a script would make it float64.
    return torch.linspace(start, end, steps, dtype=dtype, device=device).type_as(
        torch.zeros([1], dtype=dtype, device=device)
    )


def _size_tensor(
    sizes: List[int], dtype: Optional[torch.dtype] = None, device: Optional[torch.device] = None
) -> torch.Tensor:
    """`torch.tensor` of sizes, which an engine would keep as constants."""
    if not torch.jit.is_scripting():
        if _route() == "onnx" and torch.jit.is_tracing() and len(sizes) > 0:
            return torch.stack([torch.as_tensor(size) for size in sizes]).to(device, dtype)
        if _route() == "dynamo" and len(sizes) > 0:
            return torch.cat([torch.ones(1, dtype=torch.int64, device=device) * size for size in sizes]).to(dtype=dtype)
    return torch.tensor(sizes, dtype=dtype, device=device)


def _split_sizes(t: torch.Tensor, sizes: List[int], dim: int = 0) -> List[torch.Tensor]:
    """`split` by a list of sizes, which Torch-TensorRT refuses along an axis that varies."""
    if not torch.jit.is_scripting():
        if _route() == "dynamo":
            parts = [t.narrow(dim % t.dim(), sum(sizes[:n]), size) for n, size in enumerate(sizes)]
            return tuple(parts)  # type: ignore[return-value]
    return t.split(sizes, dim)


def _split_into(pieces: int, t: torch.Tensor, size: int, dim: int = 0) -> List[torch.Tensor]:
    """`split` into a known number of pieces, which no exporter can count if the size varies."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            sizes = [size] * (pieces - 1) + [t.size(dim) - size * (pieces - 1)]
            parts = [t.narrow(dim % t.dim(), n * size, length) for n, length in enumerate(sizes)]
            return tuple(parts)  # type: ignore[return-value]
    return t.split(size, dim)


def _cropped(t: torch.Tensor, dims: List[int], sizes: List[int]) -> torch.Tensor:
    """The start of some axes. Exported as a slice, it would rule out the sizes at which nothing is cut off."""
    for dim, size in zip(dims, sizes):
        if not torch.jit.is_scripting():
            if _route() != "eager":
                t = t.index_select(dim % t.dim(), torch.arange(size, device=t.device))
                continue
        t = torch.ops.aten.slice(t, dim if dim >= 0 else dim + t.dim(), 0, size)
    return t


def _fixed_axis(t: torch.Tensor, dim: int) -> torch.Tensor:
    """`t` itself. An export is told that this axis has one size, which a later layer needs to know."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            sizes = list(t.shape)
            sizes[dim] = int(sizes[dim])
            return t.reshape(sizes)
    return t


def _from_end(size: int, count: int) -> int:
    """`-count` as the start of a slice. Torch-TensorRT needs it counted from the front of an axis that varies."""
    if not torch.jit.is_scripting():
        if _route() == "dynamo" and not isinstance(size, int) and isinstance(count, int) and count > 0:
            return size - count
    return -count


def _unflatten(t: torch.Tensor, dim: int, sizes: List[int]) -> torch.Tensor:
    """`unflatten`, after which the older ONNX exporter would take every size for fixed."""
    if not torch.jit.is_scripting():
        if _route() == "onnx":
            return t.reshape(*t.shape[: dim % t.dim()], *sizes, *t.shape[dim % t.dim() + 1 :])
    return t.unflatten(dim, sizes)


def _chunk_into(t: torch.Tensor, chunks: int, dim: int = 0) -> List[torch.Tensor]:
    """`chunk` that is known to give all of its pieces, which an exporter cannot count if the axis varies."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return _split_into(chunks, t, (t.size(dim) + chunks - 1) // chunks, dim)
    return t.chunk(chunks, dim)  # type: ignore[return-value]
