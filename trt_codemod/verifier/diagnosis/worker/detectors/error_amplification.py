"""Finds the operator call that amplifies rounding error, in a model whose values all stay in range."""

import torch

from trt_codemod.config.options import Precision
from trt_codemod.verifier.checks.arithmetic import TensorCoreRounding
from trt_codemod.verifier.diagnosis.records import Blocker, CandidateCause
from trt_codemod.verifier.diagnosis.worker.instrumentation.intermediate_outputs import OutputRecorder, sample_calls
from trt_codemod.verifier.diagnosis.worker.instrumentation.operator_trace import (
    run_model_with_mode,
    trace_operator_calls,
)
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import resolve_call_stack
from trt_codemod.verifier.model.precision import get_input_dtype, use_precision
from trt_codemod.verifier.model.pytree import Call

_MIN_RELATIVE_ERROR = 0.02


def find_error_amplification(model: torch.nn.Module, call: Call, precision: Precision) -> list[CandidateCause]:
    """Return the first operator call whose error is a large fraction of the maximum.

    `model` and `call` are in float32.
    """
    trace = trace_operator_calls(model, call)[0]
    sampled = sample_calls([traced for traced in trace if traced.call_site and not traced.is_identity])
    exact, rounded = OutputRecorder(trace, sampled), OutputRecorder(trace, sampled)
    run_model_with_mode(exact, model, call)
    with TensorCoreRounding() if precision == "fp32" else use_precision(model, precision):
        run_model_with_mode(rounded, model, call.copy(cast=(torch.float32, get_input_dtype(precision))))
    errors = {
        key: max(map(_compute_relative_error, tensors, rounded.outputs[key]))
        for key, tensors in exact.outputs.items()
        if key in rounded.outputs
    }
    limit = max(_MIN_RELATIVE_ERROR, min(1.0, max(errors.values(), default=0.0)) / 4)
    for traced in (traced for traced in trace if errors.get(traced.key, 0.0) > limit):
        message = f"rounding moves this result by {min(errors[traced.key], 1.0):.0%}, and earlier ones by much less"
        return [
            CandidateCause(
                Blocker("rounding", resolve_call_stack(traced.call_site), traced.operator, message), is_certain=False
            )
        ]
    return []


def _compute_relative_error(exact: torch.Tensor, rounded: torch.Tensor) -> float:
    if exact.shape != rounded.shape:
        return 1.0
    # The fill value of a mask differs between dtypes, and has the same effect.
    unmasked = exact.abs() < torch.finfo(torch.float16).max / 2
    expected, actual = exact[unmasked].double(), rounded[unmasked].double()
    return float(((expected - actual).norm() / expected.norm().clamp(min=1e-30)).nan_to_num(1.0))
