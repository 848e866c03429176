"""Finds the outputs for which agreement with eager PyTorch would prove little."""

import math

import torch

from trt_codemod.verifier.checks.comparison import Expected, compare_outputs
from trt_codemod.verifier.protocol.jobs import Job, Outcome

_MAX_WARNINGS = 4


def find_vacuous_comparisons(expected: Expected, job: Job, inputs_differ: bool) -> list[str]:
    """Return one warning for each such output of the first call."""
    first, second = ([leaf for leaf in call if isinstance(leaf[1], torch.Tensor)] for call in expected.outputs[:2])
    warnings = [warning for label, tensor in first if (warning := _check_output(expected, job, label, tensor))]
    if inputs_differ and not warnings and not compare_outputs(Outcome(), job, expected, 0, [x for _, x in second]):
        return ["different inputs give the same outputs within the tolerance, so the comparison proves little"]
    return warnings[:_MAX_WARNINGS]


def _check_output(expected: Expected, job: Job, label: str, tensor: torch.Tensor) -> str:
    if tensor.numel() < 2 or not tensor.is_floating_point() or tensor.layout != torch.strided:
        return ""
    if not tensor.isfinite().any():
        return f"{label} is NaN or infinite throughout in eager, so it proves nothing"
    if (value_range := float(tensor.max() - tensor.min())) == 0:
        return f"{label} is {float(tensor.max()):g} throughout, so it proves little"
    if (noise := expected.noise.get((0, label))) and noise.flips is not None:
        count = f"{int(noise.flips.sum())} of its {tensor.numel()} values"
        return f"rounding alone, as in TF32, can flip decisions in {label}, so {count} may jump"
    if label in expected.noise_dominated:
        return f"rounding alone, as in TF32, dominates {label}; an engine with such rounding will fail"
    bound = float(expected.compute_bound(job, 0, label, tensor).median())
    if math.isfinite(value_range) and bound > value_range / 4:
        return f"{label} spans {value_range:.2g} and the tolerance is {bound:.2g}, so an error could pass as noise"
    return ""
