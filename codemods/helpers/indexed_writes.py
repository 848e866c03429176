"""Writes at the positions that tensors list. Eager PyTorch keeps the assignment, and a compiler gets a `scatter`."""

from typing import List

import torch

from trt_codemod.codemods.helpers.capture import _route
from trt_codemod.codemods.helpers.mask_writes import _add_axes, _as_row, _write_masked
from trt_codemod.codemods.helpers.paired_indices import (
    _are_positions,
    _extra_axes,
    _flat_positions,
    _positions,
    _select,
    _subscript,
)
from trt_codemod.codemods.helpers.tensors import _fit


# A proxy of `torch.fx` takes no item assignment, but records a call of `__setitem__`.
def _write_at(t: torch.Tensor, dim: int, indices: List[torch.Tensor], new: torch.Tensor) -> torch.Tensor:
    """`t` with `new` at the positions that `indices` list on the axes from `dim` on. TensorRT loses such a write."""
    if not torch.jit.is_scripting():
        if _route() == "eager" or not _are_positions(indices):
            t.__setitem__(_subscript(dim, indices), new.type_as(t) if torch.is_tensor(new) else new)
            return t
        if _route() == "onnx" and torch.jit.is_tracing() and t.numel() == 0:  # ONNX reads a 0 in a shape as "unchanged"
            t = t.clone()
            t.__setitem__(_subscript(dim, indices), new)
            return t
    dim = dim if dim >= 0 else dim + t.dim()
    merged, flat = t.flatten(dim, dim + len(indices) - 1), _flat_positions(t, dim, indices)
    spots = _add_axes(flat.reshape(-1), merged.dim() - dim - 1).expand_as(merged.index_select(dim, flat.reshape(-1)))
    new = merged.scatter(dim, spots, _fit(new, _select(merged, dim, flat)).reshape(spots.shape)).reshape(t.shape)
    return new.contiguous() if torch.jit.is_scripting() or torch.jit.is_tracing() else t.copy_(new)


def _write_by(t: torch.Tensor, dim: int, index: torch.Tensor, new: torch.Tensor) -> torch.Tensor:
    """`_write_at` for one index that may be a mask of several axes."""
    if not torch.jit.is_scripting():
        return _write_at(t, dim, [index], new)
    dim = dim if dim >= 0 else dim + t.dim() - _extra_axes(index)
    merged = t.flatten(dim, dim + _extra_axes(index))
    numbers = torch.arange(merged.size(dim)).type_as(t.new_zeros([1], dtype=torch.long))
    spots = numbers.reshape(t.shape[dim : dim + 1 + _extra_axes(index)])[index]
    return _write_at(merged, dim, [spots], new).reshape(t.shape)


# It has no branch on the dtype, which would crash the partitioner of the script route.
def _as_mask(index: torch.Tensor, t: torch.Tensor, dim: int) -> torch.Tensor:
    """`index`, which is a mask or positions on the axis `dim` of `t`, as a mask."""
    is_mask = int(index.dtype == torch.bool) + int(index.dtype == torch.uint8)
    dim = dim if dim >= 0 else dim + t.dim() - _extra_axes(index)
    blank = t.new_zeros(t.shape[dim : dim + 1 + _extra_axes(index)], dtype=torch.float32)
    # A mask writes each of its elements to that element's own place, and a position writes a 1.
    flat = index.reshape(-1).long()
    spots = _positions(flat * (1 - is_mask) + torch.arange(flat.size(0)).type_as(flat) * is_mask, blank.reshape(-1), 0)
    return blank.reshape(-1).scatter(0, spots, (flat * is_mask + (1 - is_mask)).float()).reshape(blank.shape) > 0


def _write_picked(t: torch.Tensor, index: torch.Tensor, new: torch.Tensor, dim: int = 0) -> torch.Tensor:
    """`t` with `new`, which broadcasts to it, where `index` points. `index` is a mask or positions."""
    if not torch.jit.is_scripting():
        if _route() != "eager" and torch.is_tensor(index) and not _are_positions([index]):
            return _write_masked(t, index, new, dim)
        return _write_at(t, dim, [index], new if new.numel() == 1 else _fit(new, t)[_subscript(dim, [index])])
    return _write_masked(t, _as_mask(index, t, dim), new, dim)


def _put_masked(
    t: torch.Tensor, mask: torch.Tensor, row: torch.Tensor, dim: int = 0, add: bool = False
) -> torch.Tensor:
    """`t` after `t[mask] = row`, or `+=` with `add`. Eager PyTorch touches only the selected elements."""
    if not torch.jit.is_scripting():
        if _route() == "eager":
            return _write_at(t, dim, [mask], t[_subscript(dim, [mask])] + row if add else row)
    row = _as_row(row, t, mask)
    return _write_masked(t, mask, t + row if add else row, dim)
