"""Computes the metrics that the report shows next to the largest error. No verdict depends on them."""

import re
from collections.abc import Sequence

import torch

from trt_codemod.verifier.checks.bounds import find_unmasked_elements
from trt_codemod.verifier.checks.elementwise import align_values
from trt_codemod.verifier.protocol.jobs import Outcome

_SCORE_LABEL = re.compile(r"logit|score|prob|class|'(out|aux)'", re.IGNORECASE)
_POSITIONAL_LABEL = re.compile(r"output(\[0\])?")


def record_similarity(outcome: Outcome, pairs: Sequence[tuple[str, torch.Tensor, torch.Tensor]]) -> None:
    """Lower the metrics in `outcome` to those of one call. Each pair is a label, the expected and the actual tensor."""
    for label, expected, actual in pairs:
        if not expected.is_floating_point() or actual.is_complex() or expected.shape != actual.shape:
            continue
        if expected.numel() < 2:
            continue
        expected, actual = align_values(expected, actual)
        outcome.cosine_similarity = _select_minimum(outcome.cosine_similarity, _compute_cosine(expected, actual))
        if (axis := _find_class_axis(label, expected)) is not None:
            agreement = float((expected.argmax(axis) == actual.argmax(axis)).double().mean())
            outcome.top1_agreement = _select_minimum(outcome.top1_agreement, agreement)


def _select_minimum(*values: float | None) -> float | None:
    return min((value for value in values if value is not None), default=None)


def _compute_cosine(expected: torch.Tensor, actual: torch.Tensor) -> float | None:
    """Ignores a mask's fill. Returns None if `expected` has no direction, and 0 if only `actual` has none."""
    is_unmasked = find_unmasked_elements(expected)
    expected, actual = expected[is_unmasked], actual[is_unmasked]
    if not expected.any():
        return None
    return float((expected.dot(actual) / (expected.norm() * actual.norm())).nan_to_num(0).clamp(-1, 1))


def _find_class_axis(label: str, tensor: torch.Tensor) -> int | None:
    """Return the axis of the classes, if the label names scores, or the first output has the rank of logits."""
    if not (_SCORE_LABEL.search(label) or (_POSITIONAL_LABEL.fullmatch(label) and tensor.dim() <= 3)):
        return None
    axis = 1 if tensor.dim() > 3 else -1
    return axis if tensor.size(axis) > 1 else None
