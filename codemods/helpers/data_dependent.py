"""Code whose shapes depend on a tensor's values, in variants whose shapes do not."""

from typing import List, Tuple

import torch

from trt_codemod.codemods.helpers.capture import _route


def _between(t: torch.Tensor, dim: int, start: int, end: int) -> torch.Tensor:
    """A mask of the positions from `start` up to `end` along one axis of `t`. The bounds may be tensors."""
    index = torch.arange(t.size(dim), device=t.device).reshape([-1] + [1] * (t.dim() - 1 - dim % t.dim()))
    zero, negative_index = index * 0, index - t.size(dim)
    is_after_start = torch.where(zero > start, negative_index, index) >= start
    return is_after_start & (torch.where(zero > end, negative_index, index) < end)


def _select_branch(condition: torch.Tensor, if_true: torch.Tensor, if_false: torch.Tensor) -> torch.Tensor:
    """`if_true if condition else if_false` for an export. It raises where `torch.where` would broadcast or promote."""
    # A trace warns about a comparison of sizes, and a strict export rejects `is_same_size`.
    is_same_shape = if_true.is_same_size(if_false) if torch.jit.is_tracing() else if_true.shape == if_false.shape
    if if_true.dtype != if_false.dtype or not is_same_shape:
        raise ValueError("if_true and if_false need the same shape and dtype")
    return torch.where(condition, if_true, if_false)


def _set_positions(mask: torch.Tensor) -> List[torch.Tensor]:
    """`torch.where(mask)`. An export gets every position, and `_add_selected` drops those that are not set."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            ranges = [torch.arange(size, device=mask.device) for size in mask.shape]
            shapes = [[-1] + [1] * (mask.dim() - 1 - dim) for dim in range(mask.dim())]
            indices = [index.reshape(shape).expand(mask.shape).reshape(-1) for index, shape in zip(ranges, shapes)]
            return tuple(indices)  # type: ignore[return-value]
    return torch.where(mask)  # type: ignore[return-value]


def _add_selected(
    t: torch.Tensor, rows: torch.Tensor, source: torch.Tensor, mask: torch.Tensor, dim: int, accumulate: bool = True
) -> torch.Tensor:
    """`t.index_add_(0, rows, source)`, or `t[rows] += source` without `accumulate`. `rows` is from `_set_positions`."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            grid = source.reshape(*mask.shape, *source.shape[1:])
            is_set, other_dims = mask.bool(), list(range(mask.dim()))
            other_dims.remove(dim)
            if other_dims and not accumulate:  # `+=` keeps only the last write to a repeated row.
                order = torch.arange(mask.numel(), device=mask.device).float().reshape(mask.shape) * is_set.float()
                is_set = is_set & (order == order.amax(other_dims, keepdim=True))
            kept = torch.where(is_set.reshape(*mask.shape, *[1] * (source.dim() - 1)), grid, torch.zeros_like(grid))
            return t + (kept.sum(other_dims) if other_dims else kept).to(t.dtype)
    if accumulate:
        return t.index_add_(0, rows, source.to(t.dtype))
    t[rows] += source
    return t


def _unique(t: torch.Tensor) -> Tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """`torch.unique` with its inverse and counts. An export pads the values and counts to the size of `t`."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            flat = t.flatten()
            if isinstance(flat.size(0), int) and flat.size(0) == 0:  # `amax` and `argmax` reject an empty axis.
                return flat.clone(), t.long().clone(), flat.long().clone()
            place = torch.arange(flat.size(0), device=t.device)
            repeats = ((flat.unsqueeze(1) == flat) & (place.unsqueeze(1) > place)).float().amax(1)
            inverse = ((flat.unsqueeze(1) > flat).float() * (1 - repeats)).sum(1).long()
            members = (place.unsqueeze(1) == inverse).float()
            return flat.index_select(0, members.argmax(1)), inverse.reshape(t.shape), members.sum(1).long()
    values, inverse, counts = torch.unique(t, sorted=True, return_inverse=True, return_counts=True)
    return values, inverse.reshape(t.shape), counts


def _masked_rows(t: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """`t[mask]`. An export gets every row, and `_place_rows` drops those that are not set."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return t
    return t[mask]


def _place_rows(t: torch.Tensor, dim: int, index: torch.Tensor, new: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """`t` with `new` at `index` of an axis, where both were made from `_masked_rows`."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            index, size = index.long(), t.size(dim)
            spots = torch.where(mask, torch.where(index < 0, index + size, index), index * 0 + size)
            spots = spots.reshape([-1] + [1] * (t.dim() - 1 - dim)).expand_as(new)
            padded = torch.cat([t, t.narrow(dim, 0, 1)], dim).scatter(dim, spots, new.to(t))
            return padded.narrow(dim, 0, size).contiguous()
        t[(slice(None),) * dim + (index,)] = new
        return t
    t.transpose(0, dim)[index] = new.reshape([1] * (t.dim() - new.dim()) + list(new.shape)).transpose(0, dim)
    return t


def _call_grouped_mm(operator, rows, matrices, offs):  # type: ignore[no-untyped-def]
    """Multiply each run of rows by its own matrix. An export multiplies by all of them, and keeps one product."""
    if _route() not in ("dynamo", "onnx") or offs is None or (rows.dim(), matrices.dim()) != (2, 3):
        return operator(rows, matrices, offs=offs)
    place, ends = torch.arange(rows.size(0), device=rows.device).reshape(1, -1, 1), offs.long().reshape(-1, 1, 1)
    starts = torch.cat([ends[:1] * 0, ends[:-1]])
    return (rows.unsqueeze(0) @ matrices).masked_fill((place < starts) | (place >= ends), 0).sum(0)
