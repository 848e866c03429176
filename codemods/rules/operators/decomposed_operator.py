"""An operator that a route cannot take, and for which no replacement is written."""

import ast
from dataclasses import replace

from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit.call_wrapper import build_wrapped_call_fix, is_script_fallback, load_call_wrapper
from trt_codemod.codemods.operator_support.matching import EntryIndex, match_operator_use
from trt_codemod.codemods.operator_support.replacements import REPLACEMENTS
from trt_codemod.codemods.operator_support.violations import (
    REPORTED_ENTRIES,
    build_operator_violation,
    select_static_failures,
)
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_CALL = load_call_wrapper("operators.decomposition._call_decomposed")
_ENTRIES = EntryIndex(entry for entry in REPORTED_ENTRIES if entry.static_failures)
_ASSUMPTION = "PyTorch's decomposition, a private interface, gives the same values at every size"


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    use = match_operator_use(scope, node)
    if use is None or use.in_place or not (entries := _ENTRIES.find_matching_entries(scope, use)):
        return None
    violation = build_operator_violation(scope, use, entries, select_static_failures(scope, use, entries), REPLACEMENTS)
    if (
        violation is None or violation.fix is not None or violation.advice
    ):  # An operator with advice has no decomposition.
        return None
    return replace(violation, fix=build_wrapped_call_fix(scope, node, _CALL, _ASSUMPTION), reason="")


RULE = Rule(
    name="decomposed-operator",
    priority=-10,
    summary="an operator without a replacement may build from the steps of PyTorch's decomposition",
    description="""\
PyTorch has a decomposition into simpler operators for about half of those that `unsupported-operator` reports without a
fix. The fix calls the operator through a helper, which applies the decomposition during an export. Every other
execution mode keeps the operator.

The decomposition may be missing, or may use another operator that the route lacks, as that of `sinh` does. Only a
compile shows which, so this rule is off by default and `repair` tries it. A strict export keeps the operator.""",
    unsafe="""\
The fix is always unsafe. A decomposition may round differently, and may change with PyTorch. For the older ONNX
exporter, it keeps any size of the example that it computes with.""",
    advice="compute it outside the model, or write it with other operators",
    effects={"dynamo": "fallback", "onnx": "error"},
    callees=_ENTRIES.callees,
    may_match=lambda scope, node: not is_script_fallback(scope, node),
    check=_find_violation,
    helpers=(_CALL,),
    opt_in=True,
    relevant_targets=EXPORT_TARGETS,
)
