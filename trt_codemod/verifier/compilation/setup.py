"""Creates the model and the calls for a compile, with their expected outputs."""

from dataclasses import replace

import torch

from trt_codemod.config.options import Precision
from trt_codemod.verifier.batchnorm import fold_batch_norm
from trt_codemod.verifier.checks.acceptance import AcceptanceTest, load_acceptance_test
from trt_codemod.verifier.checks.comparison import Expected
from trt_codemod.verifier.checks.eager import ReferenceRecord
from trt_codemod.verifier.checks.noise import (
    compute_outputs,
    measure_noise,
    select_half_arithmetic,
    use_deterministic_mode,
)
from trt_codemod.verifier.diagnosis.worker.reduction.submodel import extract_submodel
from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.model.precision import get_input_dtype
from trt_codemod.verifier.model.pytree import Call
from trt_codemod.verifier.model.recipes import Recipe
from trt_codemod.verifier.model.state import Snapshot
from trt_codemod.verifier.process.worker import TaskContext
from trt_codemod.verifier.protocol.jobs import Job, Reference


def prepare_model(
    context: TaskContext, job: Job, reference: Reference, recipe: Recipe, device: str
) -> tuple[ExportWrapper, Expected]:
    record, precision = ReferenceRecord.load_file(reference), reference.precision
    model, calls = record.build_model(recipe, device), [call.copy(device) for call in record.calls]
    expected = record.expected
    if job.fold_batch_norm:
        fold_batch_norm(model, lambda: compute_outputs(model, calls[:1]))
    if job.submodel is not None:
        with use_deterministic_mode():
            model, calls = extract_submodel(model, calls, job.submodel)
            with Snapshot(model):
                outputs = compute_outputs(model, calls)
            expected = measure_noise(model, calls, outputs, precision, lenient=True)
    elif precision != "fp32" and job.sources != job.original and expected.repeatable:
        expected = _adjust_expected_results(model, calls, expected, precision)
    if job.submodel is None and (acceptance_test := load_acceptance_test(recipe, job, model, calls[0])):
        expected = _apply_acceptance_test(model, calls, expected, precision, acceptance_test)
    if (dtype := get_input_dtype(precision)) != torch.float32:
        # `model.to(dtype)` would also turn complex buffers into real ones.
        (model.half if dtype == torch.float16 else model.bfloat16)()
        calls = [call.copy(cast=(torch.float32, dtype)) for call in calls]
    return ExportWrapper(model, calls, expected.outputs[0], precision, context.directory, reference.stateful), expected


def _adjust_expected_results(
    model: torch.nn.Module, calls: list[Call], original: Expected, precision: Precision
) -> Expected:
    """A rewrite that is exact in float32 may still fix or cause an overflow in half precision.

    Its noise is measured only if the original has no allowance, because it overflows or does not run in `precision`. No
    rewrite increases its own tolerance.
    """
    with use_deterministic_mode():
        if not original.overflow and all(noise.allowance is not None for noise in original.noise.values()):
            return replace(original, overflow=select_half_arithmetic(model, calls, original.outputs, precision)[2])
        rewritten = measure_noise(model, calls, original.outputs, precision)
    return replace(original, overflow=rewritten.overflow, noise=rewritten.noise)


def _apply_acceptance_test(
    model: torch.nn.Module, calls: list[Call], expected: Expected, precision: Precision, test: AcceptanceTest
) -> Expected:
    """The recipe's `compare` also decides whether eager PyTorch in half precision is too far from float32."""
    overflow = expected.overflow
    if overflow:
        with use_deterministic_mode():
            half_outputs = select_half_arithmetic(model, calls, expected.outputs, precision)[1]
        values = ([[leaf for _, leaf in call] for call in outputs] for outputs in (expected.outputs, half_outputs))
        if not any(map(test.describe_rejection, *values)):
            overflow = None
    return replace(expected, overflow=overflow, noise_dominated=set(), acceptance_test=test)
