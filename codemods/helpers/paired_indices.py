"""Subscripts with index tensors. Where the source does not show its dtype, an index may turn out to be a mask."""

from typing import List

import torch

from trt_codemod.codemods.helpers.capture import _route


# The casts let a mask through unchanged. A branch on its dtype would crash the partitioner of the script route.
# A trace needs `full_like`, which the older ONNX exporter would fold on the CPU, beside an index on the GPU.
def _from_start(index: torch.Tensor, t: torch.Tensor, dim: int) -> torch.Tensor:
    """`index` into an axis of `t`, without the negative positions that TensorRT misreads when it pairs indices."""
    if _route() == "eager" or not isinstance(index, torch.Tensor):
        return index
    spots = index.long()
    if _route() in ("script", "trace"):
        return torch.where(spots < 0, spots + torch.full_like(spots, t.size(dim)), spots).type_as(index)
    return torch.where(spots < 0, spots + t.size(dim), spots).type_as(index)


def _extra_axes(index: torch.Tensor) -> int:
    """How many axes beyond the first `index` covers, as a mask can."""
    if not isinstance(index, torch.Tensor):
        return 0
    return (int(index.dtype == torch.bool) + int(index.dtype == torch.uint8)) * (index.dim() - 1)


def _subscript(dim: int, indices: List[torch.Tensor]) -> object:
    """The subscript that applies `indices` to adjacent axes, from `dim` on."""
    if dim < 0:
        return (..., *indices, *[slice(None)] * (-dim - len(indices)))
    return indices[0] if dim == 0 and len(indices) == 1 else (*[slice(None)] * dim, *indices)


def _positions(index: torch.Tensor, t: torch.Tensor, dim: int) -> torch.Tensor:
    """`index` into an axis of `t`, on its device and without the negatives that TensorRT misreads."""
    return torch.arange(t.size(dim)).type_as(t.new_zeros([1], dtype=torch.long))[index]


# A traced size is a tensor with no axes, which an engine cannot take as an input; hence `full_like`.
def _flat_positions(t: torch.Tensor, dim: int, indices: List[torch.Tensor]) -> torch.Tensor:
    """The positions that `indices` pair up on the axes from `dim` on, once those axes are merged."""
    flat = _positions(indices[0], t, dim)
    for n in range(1, len(indices)):
        if not torch.jit.is_scripting():
            if _route() == "dynamo":  # which cannot fill with a size that varies
                flat = flat * t.size(dim + n) + _positions(indices[n], t, dim + n)
                continue
        flat = flat * torch.full_like(flat, t.size(dim + n)) + _positions(indices[n], t, dim + n)
    return flat


# The ONNX export of a scripted model loses the dtype in `unflatten`, and `type_as` restores it.
def _select(t: torch.Tensor, dim: int, index: torch.Tensor) -> torch.Tensor:
    """`t` at the positions `index` of the axis `dim`, which is not negative."""
    if not torch.jit.is_scripting():
        return t[(*[slice(None)] * dim, index)]
    picked: torch.Tensor = t.index_select(dim, index.reshape(-1)).unflatten(dim, index.unsqueeze(0).shape)
    return picked.squeeze(dim).type_as(t)


def _take(t: torch.Tensor, i: torch.Tensor, j: torch.Tensor) -> torch.Tensor:
    """`t[i, j]` for positions that are not negative. Older releases of the script route take only one index tensor."""
    return t.flatten(0, 1)[i.type_as(j) * t.size(1) + j] if torch.jit.is_scripting() else t[i, j]


def _take_at(t: torch.Tensor, dim: int, indices: List[torch.Tensor]) -> torch.Tensor:
    """`t` at paired positions on the axes from `dim` on. TensorRT misreads negative ones."""
    if not torch.jit.is_scripting():
        if _route() == "eager" or not _are_positions(indices):
            return t[_subscript(dim, indices)]
    dim = dim if dim >= 0 else dim + t.dim()
    return _select(t.flatten(dim, dim + len(indices) - 1), dim, _flat_positions(t, dim, indices))


def _are_positions(indices: List[torch.Tensor]) -> bool:
    """Whether every index is a tensor of positions, as opposed to a mask or something that is not a tensor."""
    return all(torch.is_tensor(index) and index.dtype not in (torch.bool, torch.uint8) for index in indices)
