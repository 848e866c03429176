"""Helpers that release 0.1.0 emitted, with the signatures that it gave them. No rule emits them now.

Its call sites rebind the result, and may have saved the old tensor for the backward pass, so the writes still copy.
With gradients off, a copy would detach a tensor that requires them, so that one is written in place.
"""

from typing import List, Optional, Union

import torch

from trt_codemod.codemods.helpers.capture import _route
from trt_codemod.codemods.helpers.indexed_writes import _write_at, _write_picked
from trt_codemod.codemods.helpers.mask_reads import _broadcast, _max_masked, _mean_masked, _min_masked, _sum_masked
from trt_codemod.codemods.helpers.mask_writes import _write_masked
from trt_codemod.codemods.helpers.paired_indices import _subscript
from trt_codemod.codemods.helpers.scatter_add import _add_by_mask, _index_add, _put_add
from trt_codemod.codemods.helpers.slice_writes import _write_index, _write_slice, _write_steps
from trt_codemod.codemods.helpers.tensors import _fit, _slice


def _set_slice(
    t: torch.Tensor, dim: int, start: Optional[int], stop: Optional[int], value: torch.Tensor
) -> torch.Tensor:
    """A copy of `t` with one slice replaced. TensorRT loses a write that is made in place."""
    t = t.clone() if torch.jit.is_scripting() or torch.is_grad_enabled() or t.requires_grad is not True else t
    return _write_slice(t, dim, start, stop, value)


def _set_index(t: torch.Tensor, dim: int, index: int, value: torch.Tensor) -> torch.Tensor:
    """A copy of `t` with one position of an axis replaced."""
    t = t.clone() if torch.jit.is_scripting() or torch.is_grad_enabled() or t.requires_grad is not True else t
    return _write_index(t, dim, index, value)


def _set_steps(
    t: torch.Tensor, dim: int, start: Optional[int], stop: Optional[int], step: int, value: torch.Tensor
) -> torch.Tensor:
    """A copy of `t` with every `step`th position of a slice replaced."""
    t = t.clone() if torch.jit.is_scripting() or torch.is_grad_enabled() or t.requires_grad is not True else t
    return _write_steps(t, dim, start, stop, step, value)


def _set_masked(t: torch.Tensor, dim: int, mask: torch.Tensor, new: torch.Tensor) -> torch.Tensor:
    """`t` with `new` where `mask` is set. The mask starts at axis `dim`, or ends there if that is negative."""
    t = t.clone() if torch.jit.is_scripting() or torch.is_grad_enabled() or t.requires_grad is not True else t
    return _write_masked(t, mask, _fit(new, t), dim)


def _fill_at(t: torch.Tensor, dim: int, index: torch.Tensor, filled: torch.Tensor) -> torch.Tensor:
    """`t` with `filled` where `index`, a mask or positions, points. TensorRT loses an indexed write."""
    t = t.clone() if torch.jit.is_scripting() or torch.is_grad_enabled() or t.requires_grad is not True else t
    if not torch.jit.is_scripting():
        if isinstance(index, tuple):  # `torch.compile` cannot read with a tuple of tensors that have no axes
            mask = torch.zeros_like(t, dtype=torch.bool)
            mask.__setitem__(_subscript(dim, [index]), True)
            return _write_masked(t, mask, _fit(filled, t))
    return _write_picked(t, index, _fit(filled, t), dim)


def _scatter(t: torch.Tensor, dim: int, flat: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """A copy of `t` with `value` at the positions `flat` of one axis. TensorRT loses an indexed write."""
    return _write_at(t.clone(), dim, [flat], value)


def _matched(t: torch.Tensor, mask: torch.Tensor) -> List[torch.Tensor]:
    """`t` and `mask` in one shape if they have one rank, as `masked_select` takes them."""
    if isinstance(mask, torch.Tensor) and mask.dim() == t.dim():
        return [_broadcast(t, mask), _broadcast(mask, t)]
    return [t, mask]


def _masked_sum(t: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """`t[mask].sum()`, without a shape that depends on the data, which TensorRT cannot have."""
    t, mask = _matched(t, mask)
    return _sum_masked(t, mask)


def _masked_mean(t: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """`t[mask].mean()`, without a shape that depends on the data, which TensorRT cannot have."""
    t, mask = _matched(t, mask)
    return _mean_masked(t, mask)


def _masked_max(t: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """`t[mask].max()`, without a shape that depends on the data, which TensorRT cannot have."""
    t, mask = _matched(t, mask)
    return _max_masked(t, mask)


def _masked_min(t: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """`t[mask].min()`, without a shape that depends on the data, which TensorRT cannot have."""
    t, mask = _matched(t, mask)
    return _min_masked(t, mask)


def _index_add_masked(
    t: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor, alpha: Union[int, float, complex] = 1
) -> torch.Tensor:
    """`index_add`. Exported for TensorRT, it adds only once at an index that repeats."""
    return _index_add(t.clone(), dim, index, source, alpha, inplace=True)


def _index_add_scatter(
    t: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor, alpha: Union[int, float, complex] = 1
) -> torch.Tensor:
    """`index_add`. Exported for TensorRT, it adds only once at an index that repeats."""
    return _index_add(t.clone(), dim, index, source, alpha, inplace=True)


def _put_add_masked(t: torch.Tensor, indices: List[torch.Tensor], values: torch.Tensor) -> torch.Tensor:
    """Accumulating `index_put`. Exported for TensorRT, it adds only once at an index that repeats."""
    return _put_add(t, indices, values)


def _put_add_scatter(t: torch.Tensor, indices: List[torch.Tensor], values: torch.Tensor) -> torch.Tensor:
    """Accumulating `index_put`. Exported for TensorRT, it adds only once at an index that repeats."""
    return _put_add(t, indices, values)


# Only other helpers of that release called the rest. They stay in a file only while an edited helper calls them.
def _sum_into(t: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """Add `source` into `t` at `index`. TensorRT takes no adding scatter from ONNX."""
    return _add_by_mask(t, dim, index, source) if _route() == "onnx" else t.scatter_add(dim, index, source)


def _sum_into_masked(t: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """Add `source` into `t` at `index`. TensorRT takes no adding scatter from ONNX."""
    return _add_by_mask(t, dim, index, source)


def _sum_into_scatter(t: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """Add `source` into `t` at `index`."""
    return t.scatter_add(dim, index, source)


def _narrow(t: torch.Tensor, dim: int, start: int, length: int) -> torch.Tensor:
    """`narrow`. Torch-TensorRT's needs a non-negative axis, and drops leading axes of size 1."""
    return _slice(_slice(t, dim, start, None), dim, None, length)


def _laid_out(new: torch.Tensor, t: torch.Tensor) -> torch.Tensor:
    """Give `new` the memory layout of `t`, which later views may rely on."""
    return new.contiguous() if torch.jit.is_scripting() or torch.jit.is_tracing() else t.clone().copy_(new)


def _is_positions(index: torch.Tensor) -> bool:
    """Whether `index` lists positions, as opposed to being a mask or a single int."""
    return torch.is_tensor(index) and index.dim() > 0 and index.dtype not in (torch.bool, torch.uint8)


def _recording() -> bool:
    """Whether a tracer, dynamo or the ONNX exporter is recording this call."""
    return _route() not in ("eager", "script")


def _exporting() -> bool:
    """Whether dynamo or the ONNX exporter is recording this call."""
    return _route() in ("dynamo", "onnx")


def _in_dynamo() -> bool:
    """Whether dynamo is recording this call, other than for ONNX."""
    return _route() == "dynamo"
