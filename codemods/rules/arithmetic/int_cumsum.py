"""`cumsum` on an int tensor that may hold large values."""

import ast

from trt_codemod.analysis.dataflow.integer_ranges import is_count
from trt_codemod.analysis.dataflow.operator_calls import find_consuming_call
from trt_codemod.analysis.dataflow.reaching_definitions import find_uses
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.eager_fallback import guard_unsafe_fix
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.method_calls import build_method_violation, match_method_call
from trt_codemod.core.rule import Rule, Violation

CUMSUM = read_helper("int_tensors._cumsum", result_models.infer_modified_copy)


_INDEXING_FUNCTIONS = ("gather", "index_select", "scatter", "embedding", "take", "take_along_dim", "one_hot")


def _is_index(scope: Scope, node: ast.expr) -> bool:
    """`node`, or an int tensor that is computed from it, is used as an index."""
    pending = [node]
    for part in pending:
        parent = scope.body.parents[part]
        consumer = scope.body.parents[parent] if isinstance(parent, (ast.Tuple, ast.keyword)) else parent
        if isinstance(consumer, ast.Subscript) and consumer.value is not part:
            return True
        name = queries.get_called_name(consumer)
        if name.removesuffix("_") in _INDEXING_FUNCTIONS or "emb" in name:
            return True
        successor = find_consuming_call(scope, part) or parent
        derived = [successor] if isinstance(successor, ast.expr) and scope.infer_value(successor).dtype == "int" else []
        pending += [item for item in derived or find_uses(scope, part) if item not in pending]
    return False


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    method = match_method_call(scope, node, "dim", "axis", "dtype")
    if method is None or not {"dim", "axis"} & method.arguments.keys():
        return None
    value = scope.infer_value(method.tensor)
    if value.dtype not in ("int", "bool") or scope.infer_value(node).dtype != "int" or not value.input_dependent:
        return None
    if is_count(scope, method.tensor) and not _is_index(scope, node):
        return None
    message = "`cumsum` adds ints as float32, which cannot index, and is wrong once a sum passes 2**24"
    if method.in_place:
        return Violation(node, message, reason="it works in place")
    dim = method.arguments.get("dim") or method.arguments["axis"]
    cast = ".long()" if value.dtype == "bool" else ""
    code = f"_cumsum({scope.get_placeholder(method.tensor)}{cast}, {scope.get_placeholder(dim)})"
    if "dtype" in method.arguments:
        code += f".to({scope.get_placeholder(method.arguments['dtype'])})"
    violation = build_method_violation(scope, method, message, code, CUMSUM)
    is_cast = value.dtype == "bool" or "dtype" in method.arguments
    return guard_unsafe_fix(scope, violation) if is_cast else violation


RULE = Rule(
    name="int-cumsum",
    priority=450,
    summary="`cumsum` on an int tensor silently loses the low bits of large sums on the dynamo route",
    description="""\
The dynamo frontend keeps the running sum in float32, which holds ints exactly only up to 2**24. The result stays a
float, so using it as an index fails.

Under `torch.export`, the fix sums windows of 16 values, which lie 16 times further apart in each round. That stays in
ints. Sums of masks, positions and sizes are not reported unless they serve as an index.""",
    advice="use the out-of-place `t.cumsum(dim)`, which has a fix",
    effects={"dynamo": "wrong"},
    callees=("cumsum",),
    check=_find_violation,
    helpers=(CUMSUM,),
)
