"""Any operator that the operator support table lists as unsupported."""

import ast
from typing import Any

from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.operator_support.matching import EntryIndex, match_operator_use
from trt_codemod.codemods.operator_support.replacements import HELPERS, REPLACEMENTS
from trt_codemod.codemods.operator_support.violations import (
    REPORTED_ENTRIES,
    build_operator_violation,
    select_static_failures,
)
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_ENTRIES = EntryIndex(entry for entry in REPORTED_ENTRIES if entry.static_failures)


def _find_violation(scope: Scope, node: Any) -> Violation | None:
    use = match_operator_use(scope, node)
    if use is None or not (entries := _ENTRIES.find_matching_entries(scope, use)):
        return None
    return build_operator_violation(scope, use, entries, select_static_failures(scope, use, entries), REPLACEMENTS)


RULE = Rule(
    name="unsupported-operator",
    priority=-20,
    summary="An operator that dynamo leaves to PyTorch, or that an ONNX exporter or TensorRT refuses",
    description=f"""\
Each route takes only some of PyTorch's operators. The operator support table records a run of PyTorch's own samples of
each operator through dynamo and both ONNX exporters, and this rule reports an operator where every sample failed. The
message says which route fails, and how. torchvision's operators, such as `nms`, `roi_align` and `deform_conv2d`, are
included. Each toolchain has its own table, and the profile selects one.

The operator may be written as a function, a method or a symbol. One that fails only with a certain argument or dtype is
reported only where the source shows that it has it. An operator on constants is not reported, as the exporters
constant-fold it.

For {len(REPLACEMENTS)} operators, the fix gives the exporters an exact replacement that TensorRT takes. Eager PyTorch,
`torch.compile` and TorchScript still run the operator itself. The page on operator support lists the replacements and
their limits.""",
    unsafe="""\
The fix is unsafe where the source does not show that an argument has the type that the replacement takes. It is also
unsafe for `bincount`, which then gives exactly `minlength` bins, and for `det`, which is unrolled for one size.""",
    advice="compute it outside the model, or write it with other operators",
    effects={"dynamo": "fallback", "onnx": "error"},
    nodes=(ast.BinOp, ast.UnaryOp, ast.AugAssign),
    callees=_ENTRIES.callees,
    may_match=_ENTRIES.may_match_node,
    check=_find_violation,
    helpers=HELPERS,
    errors=(r"UnsupportedOperatorError", r"No ONNX function found"),
    is_fallback=True,
    relevant_targets=EXPORT_TARGETS,
)
