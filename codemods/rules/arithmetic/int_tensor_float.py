"""Arithmetic that turns an int tensor and a Python number into a float tensor."""

import ast

from trt_codemod.analysis.dataflow.integer_ranges import is_computed_from_sizes
from trt_codemod.analysis.dataflow.operator_calls import get_first_operand, get_operator_name
from trt_codemod.analysis.dataflow.python_scalars import is_non_numeric_comparison, is_python_value
from trt_codemod.analysis.dataflow.reaching_definitions import resolve_variable
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.eager_fallback import add_eager_fallback
from trt_codemod.codemods.emit.loader import ROUTE, read_helper
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

PROMOTED = read_helper(
    "int_tensors._promoted",
    lambda frame, call: result_models.infer_view_or_copy(frame, call)._replace(dtype="float", shape=call.all[0].shape),
)

PROMOTE_FOR = read_helper("int_tensors._promote_for", PROMOTED.result, PROMOTED)

_INTEGRAL_DTYPES = ("int", "uint8", "bool")
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)
_DIVISIONS = ("div", "divide", "true_divide")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_CALLS = (*_DIVISIONS, *_COMPARISONS, "add", "sub", "subtract", "mul", "multiply", "pow")

_Node = ast.BinOp | ast.Compare | ast.Call


def _get_operands(scope: Scope, node: _Node) -> tuple[ast.expr, ast.expr] | None:
    if isinstance(node, ast.BinOp):
        return (node.left, node.right) if isinstance(node.op, _ARITHMETIC) else None
    if isinstance(node, ast.Compare):
        is_numeric = len(node.ops) == 1 and not isinstance(node.ops[0], (ast.Is, ast.IsNot, ast.In, ast.NotIn))
        return (node.left, node.comparators[0]) if is_numeric else None
    first = get_first_operand(scope, node) if get_operator_name(scope, node) in _CALLS else None
    others = [a for a in node.args if a is not first] + [
        k.value for k in node.keywords if k.arg in ("other", "exponent")
    ]
    return (first, others[0]) if first is not None and len(others) == 1 else None


def _is_float_promotion(scope: Scope, node: _Node, number: ast.expr, kind: str) -> bool:
    name = get_operator_name(scope, node)
    if isinstance(node, ast.Compare) or name in _COMPARISONS:
        literal = getattr(getattr(number, "operand", number), "value", None)
        return kind == "float" and not (isinstance(literal, float) and literal.is_integer())
    divides = name in _DIVISIONS and all(keyword.arg != "rounding_mode" for keyword in getattr(node, "keywords", ()))
    return kind == "float" or (
        kind in ("int", "number") and (divides or isinstance(getattr(node, "op", None), ast.Div))
    )


def _is_candidate(scope: Scope, node: _Node) -> bool:
    operands = _get_operands(scope, node)
    if operands is None or all(is_python_value(scope.body, operand) for operand in operands):
        return False
    if isinstance(node, ast.Compare) and is_non_numeric_comparison(node):
        return False
    return all(
        _is_float_promotion(scope, node, operand, "int")
        for operand in operands
        if queries.get_int_literal(operand) is not None
    )


def _is_always_float(scope: Scope, node: ast.expr) -> bool:
    """Whether the number `node` is a float whatever its annotation, as `scale: float` also accepts an int."""
    node = resolve_variable(scope, node)
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.Div) or any(_is_always_float(scope, part) for part in (node.left, node.right))
    if isinstance(node, ast.UnaryOp):
        return _is_always_float(scope, node.operand)
    if isinstance(node, ast.Call) and scope.get_qualified_name(node.func) in (
        "builtins.min",
        "builtins.max",
        "builtins.abs",
    ):
        return all(_is_always_float(scope, argument) for argument in node.args)
    name = scope.get_qualified_name(node.func if isinstance(node, ast.Call) else node)
    return name == "builtins.float" or name.startswith("math.") or isinstance(getattr(node, "value", None), float)


def _build_fix(scope: Scope, node: _Node, tensor: ast.expr, number: ast.expr) -> Fix:
    code = scope.get_placeholder(tensor)
    if _is_float_promotion(scope, node, number, "int") or _is_always_float(scope, number):
        return Fix(Replace(tensor, f"_promoted({code})"), (PROMOTED,))
    # The text of `number` lies outside the replaced node, so it gets none of its own fixes here.
    if scope.is_pure(number):
        return Fix(Replace(tensor, f"_promote_for({code}, {scope.get_placeholder(number)})"), (PROMOTE_FOR,))
    return Fix(Replace(tensor, f"_promoted({code})"), (PROMOTED,), f"`{scope.format_source(number)}` is a float")


def _find_violation(scope: Scope, node: _Node) -> Violation | None:
    operands = _get_operands(scope, node)
    for tensor, number in (operands, operands[::-1]) if operands else ():
        value = scope.infer_value(tensor)
        if not (
            value.is_tensor
            and value.dtype in _INTEGRAL_DTYPES
            and _is_float_promotion(scope, node, number, scope.infer_value(number).kind)
        ):
            continue
        if not value.input_dependent or scope.body.is_validation_only(node):
            return None  # PyTorch folds it to a constant first
        message = "an int tensor with a Python number is computed in ints, and the fraction is lost"
        message += " once a size is dynamic" if is_computed_from_sizes(scope, tensor) else ""
        fix = _build_fix(scope, node, tensor, number)
        return (
            add_eager_fallback(scope, Violation(node, message, fix)) if fix.assumes else Violation(node, message, fix)
        )
    return None


RULE = Rule(
    name="int-tensor-float",
    priority=470,
    summary="An int tensor times a Python float is silently computed in ints on the dynamo route",
    description="""\
The dynamo frontend gives a Python number the dtype of the tensor next to it, so `steps * 0.25` multiplies by zero. The
same goes for the other arithmetic operators, for comparisons with a fraction, and for `/` by an int.

The fix converts the tensor to the default float dtype, as PyTorch's type promotion does. The rule fires where the
source, or a run with `--recipe`, shows that the tensor holds ints or bools that depend on the inputs. One that
depends only on their sizes, as `torch.arange(n)` does, is right with static shapes and wrong with dynamic ones.""",
    advice="convert the tensor with `.float()` first",
    effects={"dynamo": "wrong"},
    callees=_CALLS,
    nodes=(ast.BinOp, ast.Compare),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(PROMOTED, PROMOTE_FOR, ROUTE),
    unsafe="The fix is unsafe where only the annotation of a call shows that the number is a float.",
)
