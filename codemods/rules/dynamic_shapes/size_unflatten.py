"""`unflatten` of a tensor whose other axes vary."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.method_calls import build_method_violation, match_method_call
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_UNFLATTEN = read_helper("sizes._unflatten", result_models.infer_view_or_copy)


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    method = match_method_call(scope, node, "dim", "sizes")
    if method is None or len(method.arguments) != 2:
        return None
    tensor = scope.infer_value(method.tensor)
    if not tensor.is_tensor or not tensor.input_dependent or tensor.dynamic_dims == ():
        return None
    code = format_call(scope, _UNFLATTEN.name, method.tensor, method.arguments["dim"], method.arguments["sizes"])
    message = "the older ONNX exporter takes the sizes of this result for constants"
    return build_method_violation(scope, method, message, code, _UNFLATTEN)


RULE = Rule(
    name="size-unflatten",
    priority=710,
    summary="the older ONNX exporter fixes the sizes that are read after `unflatten`",
    description="""\
The exporter records the example's shape for the result of `unflatten`. A size that later code reads from that
tensor, or from one computed from it, becomes a constant, and a reshape by it fails at other sizes.

Most code never reads the size of the result, so this rule is off by default. The fix gives ONNX a `reshape`.""",
    advice="write `x.reshape(*x.shape[:-1], heads, -1)`, with the axes of your tensor",
    effects={"onnx": "error"},
    callees=("unflatten",),
    check=_find_violation,
    helpers=(_UNFLATTEN,),
    opt_in=True,
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
