"""Classifies a failure, and gives the advice for one that no rule matches."""

import re

from trt_codemod.core.routes import Route
from trt_codemod.verifier.diagnosis.records import Blocker, BlockerCause
from trt_codemod.verifier.protocol.jobs import Outcome
from trt_codemod.verifier.protocol.messages import BRANCH_IN_PARTITION

UNSCRIPTABLE_ATTRIBUTE = r"^`[\w.]+` does not script: "
SIZE_INTO_ENGINE = r"engineDims\.nbDims == dims\.nbDims"

_EXPLANATIONS = {
    SIZE_INTO_ENGINE: "a tensor with no axes, such as a traced size, is passed from PyTorch to an engine",
    rf"Could not find torch::jit::Value|{BRANCH_IN_PARTITION}": (
        "once any operator falls back, the TorchScript frontend mishandles an `if` that freezing leaves in the graph"
    ),
    r"op for aten::to but it isn't a special case\.\s+Argument types: \(Tensor": (
        "the TorchScript frontend cannot cast an int64 output that stands in a tuple; return it as int32"
    ),
    r"aten_ops\..*indices input has type Float": (
        "an earlier line turned the indices into floats; Torch-TensorRT does that to `-n` of int32, but not to `0 - n`"
    ),
    UNSCRIPTABLE_ATTRIBUTE: "TorchScript compiles the type of every attribute, used or not; trace or export this model",
    r"cannot statically infer the expected size of a list": (
        "TorchScript cannot unpack a list with `*`; pass the list itself"
    ),
}


_ADVICE: dict[BlockerCause, str] = {
    "data-dependent-branch": "compute both sides and choose with `torch.where`, or skip the check during export",
    "data-dependent-size": "take the size from a tensor's shape, or keep every element and mask the unwanted ones",
    "frozen-size": "read sizes from `x.shape`, and compute with integer operators, without `int`, `len` or NumPy",
    "frozen-branch": "take the same path for every size, or build one engine for each side of the condition",
    "frozen-value": "keep the value in a tensor",
    "overflow": "compute this in float32, or keep its values below 65504",
    "underflow": "compute this in float32, or use an epsilon of at least 1e-7",
    "rounding": "this line amplifies rounding; compute it, and what leads to it, in a wider type",
    "timeout": "allow more time with --timeout; a model with fewer sizes that vary, or shorter loops, compiles sooner",
    "lost-state": "the model keeps state between calls and this route does not; pass it in and out as tensors",
}

_UNSUPPORTED = re.compile(
    r"UnsupportedOperator|No ONNX function found|We don't have an op for|has no runners that implement it"
    # The parser reports the reason `false` for an operator that it recognises but does not support.
    r"|No importer registered|Plugin (was )?not found|(^|the parser refuses \w+: )false$"
)
_GUARDS = re.compile(
    r"GuardOnDataDependent|data-dependent|Constraints? ?[vV]iolat|Guard failed|specialized|inferred a static shape"
)
_RECURRENT_OPERATORS = ("aten::lstm", "aten::gru", "aten::rnn_relu", "aten::rnn_tanh")


def is_unsupported(text: str) -> bool:
    return bool(_UNSUPPORTED.search(text))


def is_guard_failure(outcome: Outcome) -> bool:
    """Return whether `torch.export` failed on a data-dependent value or a specialized size."""
    return bool(_GUARDS.search(f"{outcome.message}\n{outcome.detail}"))


def classify_outcome(outcome: Outcome) -> BlockerCause:
    """Return the most specific cause that `outcome` alone determines."""
    if outcome.status == "wrong":
        causes: dict[str, BlockerCause] = {"state": "lost-state", "overflow": "overflow", "noise": "rounding"}
        return causes.get(outcome.cause, "wrong-result")
    if outcome.status == "no-engine" or (outcome.status == "error" and is_unsupported(outcome.message)):
        return "unsupported-operator"
    if outcome.status == "timeout":
        return "timeout"
    if outcome.status != "error" or outcome.step == "load":
        return "crash" if outcome.status == "crash" else "unknown"
    if outcome.step == "run" or outcome.input_set:
        return "run-error"
    return "capture-error" if outcome.step == "capture" else "build-error"


def get_advice(route: Route, blocker: Blocker) -> str:
    if blocker.cause == "wrong-result" and route == "dynamo" and "scaled_dot_product" in blocker.operator:
        return "the dynamo frontend takes a mask for a causal one, unless it is given `attn_bias_is_causal=False`"
    if blocker.cause == "frozen-size" and route.endswith("dynamo") and blocker.operator in _RECURRENT_OPERATORS:
        return (
            "`torch.export` unrolls a recurrent layer, which fixes the number of steps; "
            "deploy one length, or keep the layer whole with `--target onnx --exporter torchscript`"
        )
    if blocker.cause == "frozen-size" and blocker.code.startswith("for "):
        return "a captured loop keeps its number of turns; deploy one size, or compute all turns as one tensor"
    return _ADVICE.get(blocker.cause, "")


def explain_error(outcome: Outcome) -> str:
    text = f"{outcome.message}\n{outcome.detail}" if outcome.status == "error" else ""
    return next((explanation for pattern, explanation in _EXPLANATIONS.items() if re.search(pattern, text)), "")


def is_reported_late(outcome: Outcome) -> bool:
    """TensorRT validates a layer only when a later one requests its shape, so the error is raised downstream."""
    return outcome.status == "error" and "ITensor::getDimensions" in outcome.message
