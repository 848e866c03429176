"""`*` and `+` between two masks."""

import ast

from trt_codemod.analysis.dataflow.operator_calls import get_first_operand, get_operator_name
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.eager_fallback import guard_unsafe_fix
from trt_codemod.codemods.emit.loader import ROUTE
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

_OPERATORS: dict[type, str] = {ast.Mult: "logical_and", ast.Add: "logical_or"}
_CALLS = {
    **dict.fromkeys(("mul", "multiply"), "logical_and"),
    **dict.fromkeys(("mul_", "multiply_"), "logical_and_"),
    "add": "logical_or",
    "add_": "logical_or_",
}

_Node = ast.BinOp | ast.AugAssign | ast.Call


def _parse_logical_operation(scope: Scope, node: _Node) -> tuple[str, ast.expr, ast.expr] | None:
    """Return the logical operator that is equivalent to `node` for masks, and the two operands."""
    if isinstance(node, ast.Call):
        name = _CALLS.get(get_operator_name(scope, node))
        first = get_first_operand(scope, node) if name and all(k.arg == "other" for k in node.keywords) else None
        others = [argument for argument in queries.list_arguments(node) if argument is not first]
        return (name, first, others[0]) if name and first and len(others) == 1 else None
    name = _OPERATORS.get(type(node.op))
    if name is None:
        return None
    return (name, node.left, node.right) if isinstance(node, ast.BinOp) else (f"{name}_", node.target, node.value)


def _is_view_target(scope: Scope, target: ast.expr) -> bool:
    """Return whether reading `target` gives the tensor that an assignment to it modifies, or a view of it."""
    items = queries.get_index_items(target) if isinstance(target, ast.Subscript) else []
    others = (item for item in items if not isinstance(item, ast.Slice) and not queries.is_constant(item, ...))
    return all(scope.infer_value(item).kind in ("int", "none") for item in others)


def _find_violation(scope: Scope, node: _Node) -> Violation | None:
    parts = _parse_logical_operation(scope, node)
    if parts is None:
        return None
    name, left, right = parts
    values = {operand: scope.infer_value(operand) for operand in (left, right)}
    if any(value.dtype != "bool" or value.kind not in ("tensor", "unknown") for value in values.values()):
        return None
    if not any(value.is_tensor for value in values.values()) or not any(
        value.input_dependent for value in values.values()
    ):
        return None
    assumption = next(
        (f"`{scope.format_source(part)}` is a tensor" for part, value in values.items() if not value.is_tensor), ""
    )
    message = "TensorRT has no arithmetic between bool tensors"
    # The ONNX exporters turn a product into "and" themselves, but do not convert a sum.
    effects = {target: effect for target, effect in RULE.effects.items() if target != "onnx" or "_or" in name}
    if isinstance(node, ast.AugAssign) and not _is_view_target(scope, left):
        return Violation(
            node,
            message,
            reason=f"`{scope.format_source(left)}` may be a copy, which would lose the write",
            effects=effects,
        )
    if name.endswith("_"):
        code = f"{scope.get_placeholder(left)}.{name}({scope.get_placeholder(right)})"
    else:
        code = f"torch.{name}({scope.get_placeholder(left)}, {scope.get_placeholder(right)})"
    fix = Fix(Replace(node, code), assumes=assumption)
    return guard_unsafe_fix(scope, Violation(node, message, fix, effects=effects))


RULE = Rule(
    name="bool-arithmetic",
    priority=420,
    summary="`*` or `+` between two masks fails to build",
    description="""\
PyTorch reads `*` between bool tensors as "and", and `+` as "or". Torch-TensorRT passes them on as arithmetic, which
TensorRT refuses for bools. On ONNX only `+` fails.

The fix calls `torch.logical_and` or `torch.logical_or`, which give the same tensor.""",
    unsafe="""\
The fix is unsafe where one operand might be a Python bool, which the logical operators do not take.""",
    advice="use `torch.logical_and` for `*`, and `torch.logical_or` for `+`",
    effects={"script": "error", "trace": "error", "dynamo": "error", "onnx": "error"},
    callees=("mul", "multiply", "add"),
    nodes=(ast.BinOp, ast.AugAssign),
    may_match=lambda scope, node: _parse_logical_operation(scope, node) is not None,
    check=_find_violation,
    helpers=(ROUTE,),
    errors=(r"(?:PROD|SUM)\b.{0,80}\bBool",),
)
