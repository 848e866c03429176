"""Compares two tensors against a bound for each element.

Reproducers embed a copy of this file, so it imports nothing from trt-codemod.
"""

import math

import torch

SATURATED, _SATURATED_HALF = 1e38, 6e4
"""`torch.finfo(x.dtype).min` differs between precisions. It represents infinity, and is compared as infinity."""


def upcast_to_double(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to_dense().to(torch.complex128 if tensor.is_complex() else torch.float64)


def has_same_kind(expected: torch.Tensor, actual: torch.Tensor) -> bool:
    """Return whether both dtypes are floating-point, complex, boolean or integer."""
    return len({(x.is_floating_point(), x.is_complex(), x.dtype == torch.bool) for x in (expected, actual)}) == 1


def align_values(expected: torch.Tensor, actual: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return both in double precision on the device of `expected`, with saturated values as infinities."""
    expected, actual = upcast_to_double(expected), upcast_to_double(actual.to(expected.device))
    if expected.is_complex() or actual.is_complex():
        return expected, actual
    is_saturated = expected.abs() > SATURATED
    if not is_saturated.any():
        return expected, actual
    actual = actual.where(~is_saturated | (actual.abs() < _SATURATED_HALF), actual * math.inf)
    return expected.where(~is_saturated, expected * math.inf), actual


def compute_errors(expected: torch.Tensor, actual: torch.Tensor) -> torch.Tensor:
    """Return the absolute differences, with 0 where either value is not finite."""
    expected, actual = align_values(expected, actual)
    return (expected - actual).abs().nan_to_num(0, 0, 0)


def describe_mismatch(expected: torch.Tensor, actual: torch.Tensor, bound: torch.Tensor) -> str:
    """Return an empty string if each element of `actual` is within `bound` of `expected`. Integers must be equal."""
    total = expected.numel()
    if not (expected.is_floating_point() or expected.is_complex()):
        count = int((expected.long() != actual.long()).sum())
        return f"differs in {count} of {total} values" if count else ""
    expected, actual = align_values(expected, actual)
    if count := int((actual.isnan() & ~expected.isnan()).sum()):
        return f"has {count} NaN of {total} values, which eager lacks"
    is_finite = expected.isfinite() & actual.isfinite()
    if count := int((~is_finite & (expected != actual) & ~(expected.isnan() & actual.isnan())).sum()):
        return f"differs from eager in {count} infinite or NaN values"
    errors, bound = (expected - actual).abs().where(is_finite, 0).flatten(), bound.flatten()
    if count := int((errors > bound).sum()):
        index = int((errors - bound).argmax())
        error, limit = float(errors[index]), float(bound[index])
        return f"is off by {error:.3g} where {limit:.2g} is allowed ({count} of {total} values are out)"
    return ""
