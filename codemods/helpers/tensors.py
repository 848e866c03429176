"""Basic operations that the helpers of several rules share."""

from typing import Optional

import torch


def _slice(t: torch.Tensor, dim: int, start: Optional[int], stop: Optional[int], step: int = 1) -> torch.Tensor:
    """Slice one axis. Scripted for TensorRT, a slice after `...` is silently ignored."""
    if not torch.jit.is_scripting():
        part, every = slice(start, stop, step), (slice(None),)
        return t[(*every * dim, part) if dim >= 0 else (..., part, *every * (-1 - dim))]
    return torch.ops.aten.slice(t, dim if dim >= 0 else dim + t.dim(), start, stop, step)


# The last `reshape` changes nothing. Without it, the ONNX export of a scripted model infers a wrong shape for a `cat`.
def _fit(value: torch.Tensor, old: torch.Tensor) -> torch.Tensor:
    """Cast and broadcast `value` as assigning it to `old` would."""
    if not isinstance(value, torch.Tensor):
        value = torch.as_tensor(value, dtype=old.dtype)
    return value.reshape(value.shape[max(value.dim() - old.dim(), 0) :]).type_as(old).expand_as(old).reshape(old.shape)


# The first tensor operand of `where` decides the strides of its result.
def _restore_layout(new: torch.Tensor, old: torch.Tensor) -> torch.Tensor:
    """`new` with the memory layout of `old`. A scripted or traced write returns a contiguous copy."""
    if not torch.jit.is_scripting() and not torch.jit.is_tracing():
        return new
    return torch.where(old.new_zeros([1], dtype=torch.bool), old, new)


# The script route takes no branch on a dtype, and the ONNX export of a script takes no nested selection. A number
# just above a dtype's largest rounds down to it. For the other dtypes, an assignment raises too.
def _overflowing(number: float, t: torch.Tensor) -> float:
    """An assignment makes a large number infinite in float16, where a fill would raise."""
    if not torch.jit.is_scripting():
        if not isinstance(number, (int, float)) or t.dtype not in (torch.float16, torch.bfloat16):
            return number
    sign, bfloat_largest = [-1.0, 1.0][int(number > 0.0)], 3.3895313892515355e38
    half_index = int(number * sign > 65504.0) + int(number * sign >= 65520.0)
    bfloat_index = 3 * int(number * sign > bfloat_largest) - int(number * sign >= 3.39617752923046e38)
    index = int(t.dtype == torch.float16) * half_index + int(t.dtype == torch.bfloat16) * bfloat_index
    return [number, sign * 65504.0, sign * float("inf"), sign * bfloat_largest][index]
