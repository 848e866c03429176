"""`repeat_interleave` by a size, or along an axis counted from the end."""

import ast
from dataclasses import replace

from trt_codemod.analysis.dataflow.operator_calls import get_operator_name
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.method_calls import build_method_violation, match_method_call
from trt_codemod.core.findings import Effect
from trt_codemod.core.routes import Target
from trt_codemod.core.rule import Rule, Violation

REPEAT_EACH = read_helper(
    "axes._repeat_each",
    lambda frame, call: result_models.infer_new_tensor(frame, call)._replace(
        shape=result_models.infer_view(frame, call).shape
    ),
)


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    method = match_method_call(scope, node, "repeats", "dim")
    if method is None or "repeats" not in method.arguments:
        return None
    repeats, dim = method.arguments["repeats"], method.arguments.get("dim")
    if scope.infer_value(repeats).kind != "int":
        return None
    effects: dict[Target, Effect] = {}
    if (queries.get_int_literal(dim) or 0) < 0 and scope.infer_value(node).input_dependent:
        effects = {"script": "wrong", "trace": "wrong"}
        message = "`repeat_interleave` along a negative axis repeats the wrong axis"
    if scope.infer_value(repeats).input_dependent:
        effects |= {"trace": "error", "onnx": "error"}
        message = "traced, `repeat_interleave` by a size becomes one by a tensor, which does not compile"
    if not effects:
        return None
    if dim is None or queries.is_constant(dim, None):
        code = format_call(scope, REPEAT_EACH.name, f"{scope.get_placeholder(method.tensor)}.flatten()", repeats, 0)
    elif scope.infer_value(dim).kind == "int" and not scope.infer_value(dim).optional:
        code = format_call(scope, REPEAT_EACH.name, method.tensor, repeats, dim)
    else:
        return Violation(node, message, reason=f"`{scope.format_source(dim)}` may be None", effects=effects)
    return replace(build_method_violation(scope, method, message, code, REPEAT_EACH), effects=effects)


RULE = Rule(
    name="repeat-interleave",
    priority=340,
    trigger="any-input",
    summary="`repeat_interleave` fails by a traced size, and is wrong along a negative axis in TorchScript",
    description="""\
While tracing, a size is a tensor, so `x.repeat_interleave(y.size(0), 0)` records the form that takes a count for each
element, whose shape depends on the data. The TorchScript frontend also misreads a negative axis.

The fix counts the axis from the front, and while tracing repeats along a new axis and merges it with the old one. The
count stays dynamic on ONNX, where the exporter that is built on dynamo would otherwise drop the repeat without a
message. The TorchScript frontend takes no dynamic count in any form.""",
    advice="write `x.unsqueeze(1).repeat(1, n, 1).flatten(0, 1)`, with the axes of your tensor",
    effects={"script": "wrong", "trace": "wrong", "onnx": "error"},
    callees=("repeat_interleave",),
    may_match=lambda scope, node: get_operator_name(scope, node) == "repeat_interleave",
    check=_find_violation,
    helpers=(REPEAT_EACH,),
    errors=(r"aten::repeat_interleave",),
)
