"""`index_add` and accumulating `index_put`."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.scatter_add import INDEX_ADD, PUT_ADD
from trt_codemod.codemods.matching.method_calls import build_method_violation, match_method_call
from trt_codemod.codemods.matching.subscripts import classify_index_item
from trt_codemod.core.rule import Rule, Violation

_MESSAGE = "adds only once at an index that repeats"


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    message = f"`{queries.get_called_name(node)}` {_MESSAGE}"
    inplace = ["inplace=True"] * queries.get_called_name(node).endswith("_")
    if "add" in queries.get_called_name(node):
        method = match_method_call(scope, node, "dim", "index", "source", "alpha")
        if method is None or not {"dim", "index", "source"} <= method.arguments.keys():
            return None
        operands = [method.arguments[name] for name in ("dim", "index", "source")]
        alpha = [f"alpha={scope.get_placeholder(method.arguments['alpha'])}"] if "alpha" in method.arguments else []
        code = format_call(scope, INDEX_ADD.name, method.tensor, *operands, *alpha, *inplace)
        return build_method_violation(scope, method, message, code, INDEX_ADD)
    method = match_method_call(scope, node, "indices", "values", "accumulate")
    accumulate = method and method.arguments.get("accumulate")
    if method is None or accumulate is None or queries.is_constant(accumulate, False) or len(method.arguments) < 3:
        return None
    if not queries.is_constant(accumulate, True):
        return Violation(node, message, reason="`accumulate` is not a literal")
    index_nodes = getattr(method.arguments["indices"], "elts", [])
    if not index_nodes or any(
        classify_index_item(scope, item) in ("mask", "none") or isinstance(item, ast.Starred) for item in index_nodes
    ):
        return Violation(node, message, reason="its indices are not written out as tensors of positions")
    code = format_call(scope, PUT_ADD.name, method.tensor, index_nodes, method.arguments["values"], *inplace)
    return build_method_violation(scope, method, message, code, PUT_ADD)


RULE = Rule(
    name="index-add",
    priority=530,
    trigger="repeated-index",
    summary="`index_add` and accumulating `index_put` are silently wrong on dynamo and ONNX when an index repeats",
    description="""\
Both export to a plain scatter, which keeps one of the values at a repeated index and loses the rest.

The fix keeps the operator in eager PyTorch and TorchScript, and changes what the exporters see. The replacement
depends on `--target`: `scatter_add` for dynamo, and for ONNX, where TensorRT has no adding scatter, a masked sum
that needs memory for every row at every position. Unlike a one-hot product it does not propagate a NaN. With both
targets the helper chooses at export time.""",
    advice="accumulate into a local tensor with `scatter_add`, and return or store the result",
    effects={"dynamo": "wrong", "onnx": "wrong"},
    callees=("index_add", "index_put"),
    check=_find_violation,
    helpers=(INDEX_ADD, PUT_ADD),
    errors=(r"aten(?:::|\.)index_add", r"ScatterND.*reduction"),
)
