"""`cumsum` on a mask."""

import ast

from trt_codemod.analysis.dataflow.operator_calls import get_operator_name
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit.eager_fallback import guard_unsafe_fix
from trt_codemod.codemods.emit.loader import ROUTE
from trt_codemod.codemods.matching.method_calls import build_method_violation, match_method_call
from trt_codemod.core.rule import Rule, Violation


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    method = match_method_call(scope, node, "dim", "axis", "dtype")
    if (
        method is None
        or scope.infer_value(method.tensor).dtype != "bool"
        or not scope.infer_value(method.tensor).input_dependent
    ):
        return None
    if scope.infer_value(method.tensor).kind != "tensor":
        return None  # NumPy has `cumsum` too
    named = {keyword.value for keyword in node.keywords}
    arguments = [
        f"{name}=" * (value in named) + scope.get_placeholder(value) for name, value in method.arguments.items()
    ]
    code = f"{scope.get_placeholder(method.tensor)}.long().cumsum({', '.join(arguments)})"
    return guard_unsafe_fix(scope, build_method_violation(scope, method, "TensorRT cannot add up a bool tensor", code))


RULE = Rule(
    name="mask-cumsum",
    priority=430,
    summary="`cumsum` on a mask fails on the script, trace and ONNX routes",
    description="""\
PyTorch turns a bool tensor into int64 before it adds. The TorchScript frontend and the ONNX exporter that is built on
TorchScript omit that conversion, and TensorRT has no arithmetic for bools.

The fix makes the conversion explicit, which gives the same tensor.""",
    advice="convert the mask first: `mask.long().cumsum(1)`",
    effects={"script": "error", "trace": "error", "onnx": "error"},
    callees=("cumsum",),
    may_match=lambda scope, node: get_operator_name(scope, node) == "cumsum",
    check=_find_violation,
    helpers=(ROUTE,),
    errors=(r"CumSum: input has type Bool",),
)
