"""Compares results: exactly between two versions in eager, and within rounding noise for a compiled model."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch

from trt_codemod.verifier.checks.acceptance import AcceptanceTest
from trt_codemod.verifier.checks.bounds import Noise, compute_bound, compute_scale, find_unmasked_elements
from trt_codemod.verifier.checks.elementwise import (
    align_values,
    compute_errors,
    describe_mismatch,
    has_same_kind,
    upcast_to_double,
)
from trt_codemod.verifier.checks.similarity import record_similarity
from trt_codemod.verifier.model.pytree import Leaves
from trt_codemod.verifier.protocol.jobs import Job, Outcome


@dataclass
class Expected:
    outputs: list[Leaves]
    """The original's eager outputs, for each call."""
    noise: dict[tuple[int, str], Noise]
    """By call index and output label."""
    overflow: tuple[int, str] | None = None
    """The first call that eager PyTorch gets wrong in the deployed precision, and the error message."""
    noise_dominated: set[str] = field(default_factory=set)
    """The labels of outputs whose float32 rounding noise is too large to be tolerated."""
    repeatable: bool = True
    """False if the same calls give other outputs each time, so that noise cannot be measured."""
    acceptance_test: AcceptanceTest | None = None
    """The recipe's `compare`, which replaces the bounds."""

    def compute_bound(self, job: Job, call_index: int, label: str, tensor: torch.Tensor) -> torch.Tensor:
        """Return the error allowed at each element of `tensor`, which is the output `label` of that call."""
        return compute_bound(tensor, self.noise.get((call_index, label)), job)


def find_first_difference(original: Leaves, rewritten: Leaves) -> str:
    """Return the first difference, or an empty string if the leaves are exactly equal."""
    for (label, old), (new_label, new) in zip(original, rewritten, strict=False):
        if label != new_label:
            return f"{label} has become {new_label}"
        if mismatch := _compare_values_exactly(old, new):
            return f"{label} {mismatch}"
    if len(original) > len(rewritten):
        return f"{original[len(rewritten)][0]} is missing"
    return f"{rewritten[len(original)][0]} is new" if len(rewritten) > len(original) else ""


def _compare_values_exactly(old: Any, new: Any) -> str:
    if not (isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor)):
        same = type(old) is type(new) and repr(old) == repr(new)
        return "" if same else f"is {_describe_value(new)}, was {_describe_value(old)}"
    if old.dtype != new.dtype or old.shape != new.shape:
        return f"is {_describe_value(new)}, was {_describe_value(old)}"
    old, new = old.to_dense().to(new.device), new.to_dense()
    unequal = (old != new) & ~(old.isnan() & new.isnan())
    if not unequal.any():
        return ""
    max_error = float((upcast_to_double(old) - upcast_to_double(new))[unequal].abs().max())
    return f"differs in {int(unequal.sum())} of {old.numel()} values, by up to {max_error:.3g}"


def _describe_value(value: Any) -> str:
    text = f"{value.dtype} {list(value.shape)}" if isinstance(value, torch.Tensor) else str(value)[:80]
    return text.removeprefix("torch.")


def compute_largest_error(expected: torch.Tensor, actual: torch.Tensor) -> float:
    """Ignores a mask's fill. Returns infinity if `actual` is not finite where `expected` is."""
    expected, actual = align_values(expected, actual)
    if (expected.isfinite() & ~actual.isfinite()).any():
        return math.inf
    errors = (expected - actual)[find_unmasked_elements(expected)].abs()
    return float(errors.max()) if errors.numel() else 0.0


def compute_relative_difference(expected: Leaves, actual: Leaves) -> float:
    """Return the largest difference in any output, relative to that output's largest magnitude."""
    differences = [0.0 if len(expected) == len(actual) else math.inf]
    for (_, old), (_, new) in zip(expected, actual, strict=False):
        if isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor) and old.shape == new.shape:
            differences.append(compute_largest_error(old, new) / (compute_scale(old) or 1))
        elif isinstance(old, torch.Tensor) or isinstance(new, torch.Tensor):
            differences.append(math.inf)
    return max(differences)


def compare_outputs(
    outcome: Outcome,
    job: Job,
    expected: Expected,
    call_index: int,
    actual: list[Any],
    kinds: tuple[type, ...] = (torch.Tensor,),
) -> str:
    """Return the first mismatch in one call's results, or an empty string, and update the metrics in `outcome`.

    `actual` holds the leaves of the result that are instances of `kinds`.
    """
    leaves = [(label, leaf) for label, leaf in expected.outputs[call_index] if isinstance(leaf, kinds)]
    if len(actual) != len(leaves):
        return f"returns {len(actual)} values where eager returns {len(leaves)}"
    pairs = [
        (label, _convert_to_tensor(old), _convert_to_tensor(new))
        for (label, old), new in zip(leaves, actual, strict=True)
    ]
    record_similarity(outcome, pairs)
    if (acceptance_test := expected.acceptance_test) is not None:
        outcome.custom_comparison = True
        for _, old, new in pairs:
            if old.shape == new.shape and old.numel():
                outcome.error = max(outcome.error or 0.0, float(compute_errors(old, new).max()))
        return acceptance_test.describe_rejection([leaf for _, leaf in leaves], actual)
    mismatches = [
        f"{label} {mismatch}"
        for label, old, new in pairs
        if (mismatch := _compare_tensors(outcome, job, old, new, expected.noise.get((call_index, label))))
    ]
    return next(iter(mismatches), "")


def _convert_to_tensor(value: Any) -> torch.Tensor:
    return value.to_dense() if isinstance(value, torch.Tensor) else torch.tensor(value)


def _compare_tensors(
    outcome: Outcome, job: Job, expected: torch.Tensor, actual: torch.Tensor, noise: Noise | None
) -> str:
    # Bit widths may differ: engines downcast int64 to int32, and fp16 is compared with fp32.
    if expected.shape != actual.shape or not has_same_kind(expected, actual):
        return f"is {_describe_value(actual)} where eager gives {_describe_value(expected)}"
    if not expected.numel():
        return ""
    expected = expected.to(actual.device)
    bound, errors = compute_bound(expected, noise, job), compute_errors(expected, actual)
    if noise is not None and noise.flips is not None and job.atol is None and job.rtol is None:
        errors = errors.masked_fill(noise.flips.to(errors.device) & (errors <= bound), 0)
    index = int(errors.argmax())
    if outcome.error is None or float(errors.max()) > outcome.error:
        outcome.error, outcome.tolerance = float(errors.max()), float(bound.flatten()[index])
        outcome.noise, outcome.scale = noise.largest if noise else 0.0, compute_scale(expected)
    outcome.nan |= bool((actual.isnan() & ~expected.isnan()).any())
    mismatch = describe_mismatch(expected, actual, bound)
    is_integral = not (expected.is_floating_point() or expected.is_complex())
    if mismatch and is_integral and noise and noise.largest:
        return f"{mismatch} (rounding alone changes it in eager too)"
    return mismatch
