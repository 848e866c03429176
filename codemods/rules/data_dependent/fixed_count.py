"""Replaces a count that is extracted from a tensor by a constant during an export."""

import ast

from trt_codemod.analysis.dataflow.scalar_provenance import find_data_dependencies, get_extracted_tensor
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.export_guards import require_consent
from trt_codemod.codemods.matching.branch_conditions import collect_operator_names, is_guarded
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_MESSAGE = "an export cannot take a number out of a tensor"


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    tensor, value = get_extracted_tensor(scope, node), scope.infer_value(node)
    if tensor is None or find_data_dependencies(scope, node) != [node]:
        return None
    ancestors = scope.body.iterate_ancestors(node)
    if any(isinstance(ancestor, ast.IfExp) and is_guarded(scope, ancestor) for ancestor, _ in ancestors):
        return None
    number = value.observed_value
    if number is None and not value.dynamic_dims and "max" in collect_operator_names(scope, tensor):
        number = 0
    if number is None:
        return Violation(node, _MESSAGE, reason="no run of a recipe showed it to be the same integer for every input")
    edit = Replace(node, f"{number} if {IS_EXPORTED.name}() else {scope.get_placeholder(node)}")
    fix = Fix(edit, (IS_EXPORTED,), f"`{scope.format_source(node)}` is {number} for every input")
    return Violation(node, _MESSAGE, require_consent(fix, f"this is always {number}"))


RULE = Rule(
    name="fixed-count",
    priority=820,
    summary="a count from `.item()` that is the same for all of your inputs",
    description="""\
Models for point clouds and graphs find the size of the batch as `index.max().item() + 1`. An engine cannot, but in
deployment that number is often fixed. This rule gives an export the number that a recipe's run showed. Without a
recipe it assumes that a maximum is 0, as in a batch of one.

It is off by default. `repair` tries it last, and asks before it keeps it.""",
    unsafe="The engine is wrong for any input that gives another number.",
    advice="pass the count as an argument",
    effects={"dynamo": "error", "onnx": "error"},
    callees=("item", "int"),
    check=_find_violation,
    helpers=(IS_EXPORTED,),
    opt_in=True,
    restricts_inputs=True,
    relevant_targets=EXPORT_TARGETS,
)
