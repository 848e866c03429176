"""Any operator that the operator support table lists as unsupported with dynamic shapes."""

import ast
from typing import Any

from trt_codemod.analysis.dataflow.input_dependence import classify_dependence, is_python_condition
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

_ENTRIES = EntryIndex(REPORTED_ENTRIES)
_MESSAGE_SUFFIX = " once sizes vary"


def _find_violation(scope: Scope, node: Any) -> Violation | None:
    use = match_operator_use(scope, node)
    if use is None or not (entries := _ENTRIES.find_matching_entries(scope, use)) or is_python_condition(scope, node):
        return None
    source = classify_dependence(scope, use.operands)
    if source == "sizes":
        # With dynamic shapes, the exporters cannot constant-fold it.
        static_faults = select_static_failures(scope, use, entries)
        faults = tuple(fault for entry in entries for fault in entry.static_failures if fault not in static_faults)
        if faults:
            return build_operator_violation(scope, use, entries, faults, REPLACEMENTS, _MESSAGE_SUFFIX)
    if source in ("data", "sizes"):
        faults = tuple(fault for entry in entries for fault in entry.dynamic_failures)
        return build_operator_violation(scope, use, entries, faults, {}, _MESSAGE_SUFFIX)
    return None


RULE = Rule(
    name="unsupported-varying",
    priority=-40,
    summary="An operator that a route takes at fixed sizes only",
    description="""\
Some operators compile only while every size is known. Others have no TensorRT implementation, which goes unnoticed as
long as their operands are made from fixed sizes, because the exporter then constant-folds the result.

The rule reports an operator where every sample in the operator support table failed with a varying batch, or with a
varying height and width. It also reports the operators of `unsupported-operator` where their operands are made from
sizes, and gives those the same fixes.""",
    unsafe="The fix is unsafe in the same cases as that of `unsupported-operator`.",
    advice="write it with other operators, or build one engine for each size",
    effects={"dynamo": "fallback", "onnx": "error"},
    nodes=(ast.BinOp, ast.UnaryOp, ast.AugAssign),
    callees=_ENTRIES.callees,
    may_match=_ENTRIES.may_match_node,
    check=_find_violation,
    helpers=HELPERS,
    when="dynamic",
    is_fallback=True,
    relevant_targets=EXPORT_TARGETS,
)
