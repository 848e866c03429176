"""Constants above 65504, such as the -1e9 of an attention mask."""

import ast

from trt_codemod.analysis.dataflow.constant_propagation import overflows_float16, resolve_number
from trt_codemod.analysis.dataflow.dtype_provenance import may_be_half
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.rules.fp16._upcast import (
    FINITE_RESULT_ASSUMPTION,
    IN_HALF,
    IN_RANGE,
    build_constant_violation,
    build_float_argument,
    get_tensor_operand,
)
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_TIMES = read_helper("half._times", result_models.infer_new_tensor, IN_HALF)
_FILL_FUNCTIONS = ("masked_fill", "where", "full", "full_like", "new_full")


def _find_large_constant(scope: Scope, node: ast.BinOp | ast.Call) -> ast.expr | None:
    if isinstance(node, ast.BinOp):
        parts = [node.right, node.left] if isinstance(node.op, ast.Mult) else []
    else:
        parts = [*node.args[1:], *(keyword.value for keyword in node.keywords)]
    return next((part for part in parts if overflows_float16(scope, part)), None)


def _find_filled_tensor(scope: Scope, call: ast.Call, constant: ast.expr) -> ast.expr | None:
    """The tensor whose dtype the constant takes."""
    dtype = next((argument.value for argument in call.keywords if argument.arg == "dtype"), None)
    if dtype is not None:
        return dtype.value if isinstance(dtype, ast.Attribute) and dtype.attr == "dtype" else None
    if scope.get_qualified_name(call.func) == "torch.where":
        return next((argument for argument in call.args[1:] if argument is not constant), None)
    return None if scope.get_callee_name(call) == "full" else get_tensor_operand(scope, call)


def _is_infinite_in_eager(scope: Scope, call: ast.Call) -> bool:
    """Return True if eager PyTorch converts the constant to infinity. A fill of several elements raises instead."""
    if scope.get_callee_name(call) == "where":
        return True
    arguments = queries.list_arguments(call)
    shapes = [argument.elts for argument in arguments if isinstance(argument, (ast.List, ast.Tuple))]
    return any(all(queries.get_int_literal(size) == 1 for size in shape) for shape in shapes)


def _find_violation(scope: Scope, node: ast.BinOp | ast.Call) -> Violation | None:
    constant = _find_large_constant(scope, node)
    if constant is None:
        return None
    if isinstance(node, ast.BinOp):
        tensor: ast.expr | None = node.left if constant is node.right else node.right
    else:
        tensor = _find_filled_tensor(scope, node, constant)
    if tensor is None or not may_be_half(scope, tensor):
        return None
    value, number = scope.infer_value(tensor), resolve_number(scope, constant) or 0
    if isinstance(number, int) and value.dtype != "float":
        promotes_dtype = isinstance(node, ast.BinOp) or scope.get_callee_name(node) == "where"
        if promotes_dtype or not -(2**53) <= number <= 0:
            return None  # The tensor may hold integers, whose dtype or value a float constant would change.
    if isinstance(node, ast.BinOp):
        if not value.is_tensor and number > 0:
            return None
        message = f"in an engine in half, `{scope.format_source(constant)}` is infinite, and zero times that is NaN"
        code = f"{_TIMES.name}({scope.get_placeholder(tensor)}, {build_float_argument(scope, constant)})"
        return Violation(node, message, Fix(Replace(node, code), (_TIMES,)))
    message = f"`{scope.format_source(constant)}` does not fit in half, so an export stops at it or makes it infinite"
    assumption = FINITE_RESULT_ASSUMPTION if _is_infinite_in_eager(scope, node) else ""
    return build_constant_violation(scope, node, tensor, constant, message, assumption)


RULE = Rule(
    name="half-constant",
    priority=130,
    summary="a constant such as `-1e9` is infinite in half",
    description="""\
Masks are often built as `(1 - keep) * -1e9`. Eager PyTorch multiplies in float32, so the unmasked positions get zero.
An engine in half first turns the constant into `-inf`, and zero times that is NaN at every unmasked position. As the
value of `masked_fill`, `where` or `full`, such a constant stops the export, or gives NaN for a row that is all masked.

The rule follows the constant through variables, defaults and attributes of `self`, and knows the limits of float32.
When a model in half is traced or exported, the fix multiplies in float32, which gives the result of eager PyTorch.
It limits a fill to 65504, the largest magnitude in half. Eager results are bitwise unchanged.""",
    advice="use `torch.finfo(x.dtype).min`, or a constant such as `-1e4`",
    effects={"dynamo": "wrong", "onnx": "wrong"},
    nodes=(ast.BinOp,),
    callees=_FILL_FUNCTIONS,
    may_match=lambda scope, node: _find_large_constant(scope, node) is not None,
    check=_find_violation,
    helpers=(_TIMES, IN_RANGE),
    errors=(r"value cannot be converted to type (at|c10)::Half without overflow",),
    unsafe="""\
The fix of a fill names a nearby tensor, and acts if that one is in half. It is unsafe when the source does not show
that the fill has that tensor's dtype. It is also unsafe for `where` and for a `full` of one element: there eager
PyTorch in half gives an infinity, and the export gives a finite number as float32 does.""",
    when="half",
    relevant_targets=EXPORT_TARGETS,
)
