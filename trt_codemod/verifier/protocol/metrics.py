"""Formats the accuracy metrics of an outcome. Nothing here imports torch."""

from trt_codemod.verifier.protocol.jobs import Outcome


def describe_metrics(outcome: Outcome) -> str:
    """Return the metrics as one line, which is empty if no output was compared."""
    parts = []
    if outcome.error is not None:
        allowed = "" if outcome.tolerance is None else f" (allowed {outcome.tolerance:.2g})"
        parts.append(f"largest error {outcome.error:.2g}{allowed}")
    if outcome.cosine_similarity is not None:
        parts.append(f"cosine similarity {outcome.cosine_similarity:.6f}")
    if outcome.top1_agreement is not None:
        # Truncated, so that only complete agreement prints as 100%.
        parts.append(f"top-1 agreement {int(outcome.top1_agreement * 1000) / 10:g}%")
    if outcome.custom_comparison:
        parts.append("tested by the recipe's compare()")
    return ", ".join(parts)
