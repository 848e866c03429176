"""`squeeze` without an axis."""

import ast

from trt_codemod.analysis.dataflow.operator_calls import get_operator_name
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import build_helper_fix
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.method_calls import match_method_call
from trt_codemod.core.rule import Rule, Violation

SQUEEZE = read_helper("axes._squeeze", result_models.infer_view_or_copy)


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    method = match_method_call(scope, node)
    if method is None or not scope.infer_value(method.tensor).input_dependent:
        return None
    if scope.infer_value(method.tensor).rank == 0 or scope.body.is_validation_only(node):
        return None
    assumption = "an axis of size 1 in the exported example has size 1 for every input, and no other axis ever has"
    fix = build_helper_fix(scope, node, SQUEEZE, method.tensor, assumes=assumption)
    return Violation(node, "`squeeze` without an axis does not compile once any size is dynamic", fix)


RULE = Rule(
    name="squeeze-all",
    priority=270,
    summary="`squeeze()` without an axis fails on ONNX, and falls back on dynamo, once any size is dynamic",
    description="""\
With a dynamic size, the rank of the result is not known until the model runs, and an engine's ranks are fixed. With
static shapes the call compiles, though it still drops the batch axis of a batch of one.

The fix shows exporters the axes that have size 1 in the example input.""",
    unsafe="""\
The fix is always unsafe, because a dynamic axis could have size 1 in some inputs only. Naming the axis by hand is
better.""",
    advice="name the axis: `x.squeeze(1)`, or `x.flatten(1)` after a global pooling",
    effects={"dynamo": "fallback", "onnx": "error"},
    callees=("squeeze",),
    may_match=lambda scope, node: get_operator_name(scope, node) == "squeeze",
    check=_find_violation,
    helpers=(SQUEEZE,),
    errors=(r"Cannot infer squeeze dimensions",),
)
