"""`index_add` and accumulating `index_put`. With `inplace` they change `t`, as the methods with an underscore do."""

from typing import List, Union

import torch

from trt_codemod.codemods.helpers.capture import _route
from trt_codemod.codemods.helpers.paired_indices import _are_positions, _flat_positions
from trt_codemod.codemods.helpers.tensors import _fit


def _add_by_mask(t: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """`scatter_add` as a masked sum, with a copy of `source` for every position in `t`."""
    dim %= t.dim()
    bins = torch.arange(t.size(dim), device=t.device).reshape([-1] + [1] * (t.dim() - dim))
    picked = torch.where(index.unsqueeze(dim) == bins, source.unsqueeze(dim), source.new_zeros(()))
    return (t + picked.sum(dim + 1).type_as(t)).contiguous()


def _add_rows(t: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """`index_add` for an exporter. TensorRT takes no adding scatter from ONNX."""
    spots = index.long().reshape([-1] + [1] * (t.dim() - 1 - dim % t.dim())).expand_as(source)
    if _route() == "onnx":
        return _add_by_mask(t, dim, spots, source)
    return t.scatter_add(dim, spots, source)


def _index_add(
    t: torch.Tensor,
    dim: int,
    index: torch.Tensor,
    source: torch.Tensor,
    alpha: Union[int, float, complex] = 1,
    inplace: bool = False,
) -> torch.Tensor:
    """`index_add`. Exported for TensorRT, it adds only once at an index that repeats."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            if alpha != 1:  # `index_add` casts `alpha` to the dtype of an int or bool tensor
                source = source * (alpha if source.is_floating_point() else source.new_full((), alpha))
            rows = t if t.dim() else t[None]
            total = _add_rows(rows, dim, index, source if source.dim() else source[None])
            total = total if t.dim() else total[0]
            return t.copy_(total) if inplace else total
    return t.index_add_(dim, index, source, alpha=alpha) if inplace else t.index_add(dim, index, source, alpha=alpha)


def _put_add(t: torch.Tensor, indices: List[torch.Tensor], values: torch.Tensor, inplace: bool = False) -> torch.Tensor:
    """Accumulating `index_put`. Exported for TensorRT, it adds only once at an index that repeats."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _are_positions(indices):
            rows, flat = t.flatten(0, len(indices) - 1), _flat_positions(t, 0, indices)
            source = _fit(values, rows[flat]).reshape(-1, *rows.shape[1:])
            total = _add_rows(rows, 0, flat, source).reshape(t.shape)
            return t.copy_(total) if inplace else total
    return t.index_put_(indices, values, True) if inplace else t.index_put(indices, values, True)  # type: ignore[arg-type]
