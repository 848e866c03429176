"""The fixes for half precision: upcast the operands of a calculation and downcast its result, or clamp a constant."""

import ast
from typing import NamedTuple

from trt_codemod.analysis.dataflow.constant_propagation import resolve_number
from trt_codemod.analysis.dataflow.dtype_provenance import find_dtype_references, find_dtype_sources, is_full_precision
from trt_codemod.analysis.dataflow.operator_calls import find_consuming_call, get_first_operand, get_operator_name
from trt_codemod.analysis.dataflow.reaching_definitions import find_reaching_bindings, get_assigned_name
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.edits import Fix, Helper, Replace
from trt_codemod.core.rule import Violation

IN_HALF = read_helper("half._in_half", result_models.infer_bool)
WIDENED = read_helper("half._widened", result_models.infer_identity, IN_HALF)
NARROWED = read_helper("half._narrowed", result_models.infer_identity, IN_HALF)
IN_RANGE = read_helper("half._in_range", result_models.infer_identity, IN_HALF)

UNSAFE_DESCRIPTION = """\
The fix names a nearby tensor, and acts if that one is in half. It is unsafe when the source does not show that the
calculation has that tensor's dtype, as when other tensors take part. That holds in a model which is all in half. It is
also unsafe in a file that tests for or replaces infinities or NaN, because that code may rely on the overflow."""

_NON_FINITE_HANDLERS = ("nan_to_num", "nan_to_num_", "isnan", "isinf", "isneginf", "isposinf", "isfinite")
_NON_FINITE_REDUCTIONS = ("nansum", "nanmean", "nanmedian", "nanquantile")
_NO_DTYPE_REFERENCE = "no variable shows the dtype of the tensor; give the tensor a name"
FINITE_RESULT_ASSUMPTION = "no code relies on the infinity or NaN that this gives in half"
ARITHMETIC_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div)
CLAMP_FUNCTIONS = ("clamp", "clamp_min", "clamp_max", "clip")


class Upcast(NamedTuple):
    """An operation that needs float32, and the edits that upcast its operands."""

    operands: tuple[ast.expr, ...]
    edits: tuple[Replace, ...]
    helper: Helper


def build_upcast(scope: Scope, *operands: ast.expr) -> Upcast:
    edits = tuple(Replace(operand, f"{WIDENED.name}({scope.get_placeholder(operand)})") for operand in operands)
    return Upcast(operands, edits, WIDENED)


def get_tensor_operand(scope: Scope, call: ast.Call) -> ast.expr | None:
    """The tensor that a method or a PyTorch function works on; None for `math.sqrt`, `self.norm` and the like."""
    first = get_first_operand(scope, call)
    if first is None or queries.get_dotted_name(first) == "self" or isinstance(first, ast.Starred):
        return None
    if scope.get_qualified_name(call.func):
        return first if first in call.args else None
    return first if scope.infer_value(first).kind in ("tensor", "unknown") else None


def get_overflow_assumption(scope: Scope) -> str:
    """Return the assumption of a fix that prevents an overflow, or "" if no code in the file inspects one."""
    is_inspected = scope.function.module.reads_any_name(*_NON_FINITE_HANDLERS, *_NON_FINITE_REDUCTIONS)
    return FINITE_RESULT_ASSUMPTION if is_inspected else ""


def _join_assumptions(*assumptions: str) -> str:
    return " and that ".join(filter(None, assumptions))


def build_upcast_violation(
    scope: Scope, end: ast.expr, upcasts: list[Upcast], message: str, through_scaling: bool
) -> Violation:
    """`through_scaling` also includes the product or quotient that contains `end`, as in `x / (x.norm() + eps)`."""
    first, *rest = edits = [edit for upcast in upcasts for edit in upcast.edits]
    helpers = tuple(dict.fromkeys(upcast.helper for upcast in upcasts))
    if is_full_precision(scope, end):
        return Violation(end, message, Fix(first, helpers, get_overflow_assumption(scope), extra_edits=tuple(rest)))
    last = _find_enclosing_scaling(scope, end) if through_scaling else end
    reference, dtype_assumption = _find_dtype_reference(
        scope, [operand for upcast in upcasts for operand in upcast.operands], last
    )
    if not reference:
        return Violation(end, message, reason=_NO_DTYPE_REFERENCE)
    edit = Replace(last, f"{NARROWED.name}({scope.get_placeholder(last)}, {reference})")
    dtype_assumption = _join_assumptions(dtype_assumption, get_overflow_assumption(scope))
    return Violation(end, message, Fix(edit, (*helpers, NARROWED), dtype_assumption, extra_edits=tuple(edits)))


def build_constant_violation(
    scope: Scope, node: ast.expr, tensor: ast.expr, constant: ast.expr, message: str, assumption: str
) -> Violation:
    """In `node`, `constant` takes the dtype of `tensor`. The fix clamps it to the range of half."""
    reference, dtype_assumption = _find_dtype_reference(scope, [tensor], tensor)
    if not reference:
        return Violation(node, message, reason=_NO_DTYPE_REFERENCE)
    edit = Replace(constant, f"{IN_RANGE.name}({build_float_argument(scope, constant)}, {reference})")
    return Violation(node, message, Fix(edit, (IN_RANGE,), _join_assumptions(dtype_assumption, assumption)))


def build_float_argument(scope: Scope, constant: ast.expr) -> str:
    """TorchScript does not pass an int for a float."""
    code = scope.get_placeholder(constant)
    return f"float({code})" if isinstance(resolve_number(scope, constant), int) else code


def _find_dtype_reference(scope: Scope, operands: list[ast.expr], location: ast.expr) -> tuple[str, str]:
    """Return the source of a tensor from `operands` with the dtype of `location`, or "", and the assumption."""
    candidates = [
        candidate
        for operand in operands
        for candidate in find_dtype_references(scope, operand)
        if _is_visible(scope, candidate, location)
    ]
    if proven := [
        candidate
        for candidate in candidates
        if find_dtype_sources(scope, candidate, location) == find_dtype_sources(scope, location)
    ]:
        return ast.unparse(proven[0]), ""
    reference = ast.unparse(candidates[0]) if candidates else ""
    return reference, f"`{scope.format_source(location)}` has the dtype of `{reference}`"


def _is_visible(scope: Scope, node: ast.expr, location: ast.expr) -> bool:
    for name in queries.find_loaded_names(node):
        bindings = find_reaching_bindings(scope, name, location)
        is_assigned = all(
            get_assigned_name(binding) == name or isinstance(binding, ast.AugAssign) for binding in bindings
        )
        if not is_assigned and bindings != find_reaching_bindings(scope, name, node):
            return False
    return True


def _find_enclosing_scaling(scope: Scope, end: ast.expr) -> ast.expr:
    last = node = end
    while True:
        parent, call = scope.body.parents[node], find_consuming_call(scope, node)
        if isinstance(parent, ast.BinOp) and isinstance(parent.op, ARITHMETIC_OPERATORS):
            node = parent
        elif call is not None and get_operator_name(scope, call) in (*CLAMP_FUNCTIONS, "expand_as", "unsqueeze"):
            node = call
        else:
            return last
        if find_dtype_sources(scope, node) != find_dtype_sources(scope, end):
            return last
        if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Mult, ast.Div)):
            last = node
            if find_dtype_sources(scope, node.left) and find_dtype_sources(scope, node.right):
                return last
