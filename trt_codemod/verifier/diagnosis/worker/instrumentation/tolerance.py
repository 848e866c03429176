"""Distinguishes a wrong intermediate result from rounding error. It only locates failures; no verdict uses it."""

import torch

from trt_codemod.verifier.model.pytree import Leaves

_MASK_THRESHOLD = 6e4
"""A value this large is treated as the fill value of a mask, and is excluded from the mean magnitude."""


def describe_mismatch(expected: torch.Tensor, actual: torch.Tensor, tolerance: float) -> str:
    """Describe the difference if an element's error exceeds `tolerance` times its magnitude plus the mean magnitude."""
    if expected.shape != actual.shape:
        return f"has the shape {list(actual.shape)} where eager gives {list(expected.shape)}"
    if not expected.numel() or expected.is_complex():
        return ""
    expected, actual = expected.to_dense().float(), actual.to_dense().to(expected.device, torch.float32)
    if count := int((actual.isnan() & ~expected.isnan()).sum()):
        return f"has {count} NaN of {expected.numel()} values"
    magnitude = expected.abs()
    mean_magnitude = magnitude[magnitude < _MASK_THRESHOLD].mean().nan_to_num(0)
    errors = (expected - actual).abs().nan_to_num(0, torch.inf)
    mismatched = (errors > tolerance * (magnitude + mean_magnitude)) | (
        expected.isinf() & (actual.abs() < _MASK_THRESHOLD)
    )
    count = int(mismatched.sum())
    return (
        f"is off by up to {float(errors[mismatched].max()):.3g} in {count} of {expected.numel()} values"
        if count
        else ""
    )


def has_output_mismatch(expected: Leaves, actual: Leaves, tolerance: float) -> bool:
    pairs = [(x, y) for (_, x), (_, y) in zip(expected, actual, strict=False)]
    tensors = [(x, y) for x, y in pairs if isinstance(x, torch.Tensor) and isinstance(y, torch.Tensor)]
    return len(expected) != len(actual) or any(describe_mismatch(x, y, tolerance) for x, y in tensors)
