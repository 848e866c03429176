"""Scatters that reduce. With `inplace` they change `t`, as the methods with an underscore do."""

import torch

from trt_codemod.codemods.helpers.capture import _route
from trt_codemod.codemods.helpers.scatter_add import _add_by_mask


def _lines_up(t: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor) -> bool:
    """Whether a scatter of numbers uses all of `source`, and covers `t` on the other axes."""
    others = [axis for axis in range(t.dim()) if axis not in (dim, dim + t.dim())]
    same = index.shape == source.shape and all(index.size(axis) == t.size(axis) for axis in others)
    return same and t.dim() > 0 and index.size(dim) > 0 and t.dtype != torch.bool and not t.is_complex()


def _scatter_add(
    t: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor, inplace: bool = False
) -> torch.Tensor:
    """`scatter_add`, which TensorRT does not take from ONNX, or from dynamo if the number of rows varies."""
    if not torch.jit.is_scripting():
        if _route() == "onnx" or (_route() == "dynamo" and source.dim() > 0 and not isinstance(source.size(dim), int)):
            if _lines_up(t, dim, index, source):
                total = _add_by_mask(t, dim, index, source)
                return t.copy_(total) if inplace else total
    return t.scatter_add_(dim, index, source) if inplace else t.scatter_add(dim, index, source)


def _reduce_into(
    t: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor, reduce: str, include_self: bool
) -> torch.Tensor:
    """`scatter_reduce` as a masked reduction, with a copy of `source` for every position in `t`."""
    bins = torch.arange(t.size(dim), device=t.device).reshape([-1] + [1] * (t.dim() - dim))
    hits = index.unsqueeze(dim) == bins
    count = hits.to(torch.int32).sum(dim + 1)
    top = float("inf") if t.is_floating_point() else torch.iinfo(t.dtype).max
    bottom = -top if t.is_floating_point() else torch.iinfo(t.dtype).min
    neutral = {"prod": 1, "amax": bottom, "amin": top}.get(reduce, 0)
    picked = torch.where(hits, source.unsqueeze(dim), source.new_full((), neutral))
    if include_self:
        picked = torch.cat([t.unsqueeze(dim + 1), picked], dim + 1)
    total = getattr(picked, "sum" if reduce == "mean" else reduce)(dim + 1).type_as(t)
    if reduce == "mean":
        terms = (count + int(include_self)).clamp(min=1)
        total = torch.div(total, terms.type_as(total), rounding_mode=None if t.is_floating_point() else "floor")
    return torch.where(count > 0, total, t)


def _scatter_reduce(
    t: torch.Tensor,
    dim: int,
    index: torch.Tensor,
    source: torch.Tensor,
    reduce: str,
    include_self: bool = True,
    inplace: bool = False,
) -> torch.Tensor:
    """`scatter_reduce`. TensorRT takes none from ONNX, and from dynamo no mean and none that leaves `t` out."""
    if not torch.jit.is_scripting():
        if _route() == "onnx" or (_route() == "dynamo" and (reduce == "mean" or not include_self)):
            if _lines_up(t, dim, index, source):
                total = _reduce_into(t, dim % t.dim(), index, source, reduce, include_self)
                return t.copy_(total) if inplace else total
    if inplace:
        return t.scatter_reduce_(dim, index, source, reduce, include_self=include_self)
    return t.scatter_reduce(dim, index, source, reduce, include_self=include_self)
