"""A size that goes through `int`, `math` or NumPy."""

import ast
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from trt_codemod.analysis.dataflow.reaching_definitions import find_attribute_definition, resolve_variable
from trt_codemod.analysis.dataflow.scalar_provenance import is_dynamic_size
from trt_codemod.analysis.dataflow.scalar_uses import ScalarUses
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.eager_fallback import uses_observed_facts
from trt_codemod.codemods.emit.export_guards import build_export_only_fix, require_consent
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.edits import Fix, Helper, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_SCALED_SIZE = read_helper("sizes._scaled_size", result_models.make_scalar_model("int"))
_ROUNDINGS = {f"{library}.{name}": name for library in ("math", "numpy") for name in ("ceil", "floor")}
_INT_CONVERSIONS = ("builtins.int", "builtins.round", "math.ceil", "math.floor")
_MAX_DENOMINATOR = 64

_ROUNDING_ERROR = Fraction(1, 2**54)
"""A product that is below an integer by at most this relative error is rounded to that integer."""
_NOT_NEGATIVE, _NOT_ROUNDED_DOWN = "no size is negative", "no size is rounded down"


class _IntegerExpression(NamedTuple):
    code: str
    assumptions: Sequence[str] = ()
    restrictions: Sequence[str] = ()
    """The short texts of the assumptions that hold only for some sizes."""
    helpers: tuple[Helper, ...] = ()


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    name, parent = scope.get_qualified_name(node.func), scope.body.parents[node]
    is_wrapped = isinstance(parent, ast.Call) and scope.get_qualified_name(parent.func) == "builtins.int"
    if name not in _INT_CONVERSIONS or len(node.args) != 1 or is_wrapped or not is_dynamic_size(scope, node):
        return None
    uses = ScalarUses(scope, node)
    if not uses.operator_uses and uses.unknown_use is None:
        return None
    rounding, number = _ROUNDINGS.get(name, name.rpartition(".")[2]), node.args[0]
    if isinstance(number, ast.Call) and len(number.args) == 1 and scope.get_qualified_name(number.func) in _ROUNDINGS:
        rounding, number = _ROUNDINGS[scope.get_qualified_name(number.func)], number.args[0]
    message = f"`{scope.format_source(node)}` fixes a size that should vary"
    if (expression := _build_integer_expression(scope, rounding, number)) is None:
        reason = "it has no equivalent in integer arithmetic"
        return Violation(node, message, reason=reason, speculative=not uses.operator_uses)
    assumption = " and that ".join(filter(None, [*expression.assumptions, uses.assumption]))
    fix = Fix(Replace(node, expression.code), expression.helpers, assumption)
    if (expression.assumptions or uses_observed_facts(scope)) and not expression.helpers:
        fix = build_export_only_fix(scope, fix)
    restriction = ", ".join(expression.restrictions)
    return Violation(node, message, require_consent(fix, restriction) if restriction else fix)


def _build_integer_expression(scope: Scope, rounding: str, number: ast.expr) -> _IntegerExpression | None:
    if scope.infer_value(number).kind == "int":
        return _IntegerExpression(scope.get_placeholder(number))
    if not isinstance(number, ast.BinOp) or rounding == "round":
        return None
    left, right = _strip_float_cast(scope, number.left), _strip_float_cast(scope, number.right)
    if isinstance(number.op, ast.Div) and any(
        isinstance(getattr(operand, "op", None), ast.Div) for operand in (left, right)
    ):
        return _build_single_quotient(scope, rounding, number)
    if isinstance(number.op, ast.Mult) and not is_dynamic_size(scope, left):
        left, right = right, left
    if scope.infer_value(left).kind != "int":
        return None
    needs_sign = rounding == "int" and _may_be_negative(scope, left)
    sign_assumptions = [f"`{scope.format_source(left)}` is not negative"] * needs_sign
    sign_restrictions = [_NOT_NEGATIVE] * needs_sign
    literal = right.value if isinstance(right, ast.Constant) and isinstance(right.value, (int, float)) else 0
    if literal > 0 and isinstance(number.op, (ast.Mult, ast.Div)):
        multiplier, divisor = literal.as_integer_ratio()[:: 1 if isinstance(number.op, ast.Mult) else -1]
        if literal == int(literal) or max(multiplier, divisor) <= _MAX_DENOMINATOR:
            product = scope.get_placeholder(left) + f" * {multiplier}" * (multiplier != 1)
            code = f"({product} + {divisor - 1}) // {divisor}" if rounding == "ceil" else f"{product} // {divisor}"
            return _IntegerExpression(product if divisor == 1 else code, sign_assumptions, sign_restrictions)
    right_value = scope.infer_value(right)
    if isinstance(number.op, ast.Mult):
        if rounding == "ceil" or right_value.kind not in ("float", "unknown") or right_value.input_dependent:
            return None
        rounding_assumption = f"`{scope.format_source(number)}` never falls short of a whole number by rounding alone"
        restrictions = sign_restrictions + [_NOT_ROUNDED_DOWN] * (not _is_exact_factor(scope, right))
        code = format_call(scope, _SCALED_SIZE.name, left, right)
        return _IntegerExpression(code, [*sign_assumptions, rounding_assumption], restrictions, (_SCALED_SIZE,))
    if not isinstance(number.op, (ast.Div, ast.FloorDiv)) or right_value.kind not in ("int", "unknown"):
        return None
    numerator, denominator = scope.get_placeholder(left), scope.get_placeholder(right)
    is_int = right_value.kind == "int"
    is_floor = rounding == "floor" or isinstance(number.op, ast.FloorDiv)
    is_dynamic = is_dynamic_size(scope, right)
    is_proven = is_int and (is_floor or (is_dynamic and not _may_be_negative(scope, right)))
    divisor_assumptions = [] if is_proven else [f"`{scope.format_source(right)}` is a positive int"]
    restrictions = [_NOT_NEGATIVE] * (not is_floor and bool(sign_assumptions or (divisor_assumptions and is_dynamic)))
    if is_floor or rounding == "int":
        assumptions = divisor_assumptions + ([] if is_floor else sign_assumptions)
        return _IntegerExpression(f"{numerator} // {denominator}", assumptions, restrictions)
    code = f"({numerator} + {denominator} - 1) // {denominator}"
    return _IntegerExpression(code, divisor_assumptions, restrictions) if scope.is_pure(right) else None


def _is_exact_factor(scope: Scope, factor: ast.expr) -> bool:
    """`int(size * factor)` equals the quotient of `_scaled_size` for every size, as for 0.3 but not for 0.7."""
    assignment = find_attribute_definition(scope, factor) if _is_fixed_attribute(scope, factor) else None
    value = getattr(assignment[1] if assignment else resolve_variable(scope, factor), "value", None)
    if not isinstance(value, float) or not math.isfinite(value):
        return False
    fraction = Fraction(value).limit_denominator(1000)
    return abs(fraction - Fraction(value)) <= fraction * _ROUNDING_ERROR or (float(fraction) == value > fraction)


def _is_fixed_attribute(scope: Scope, node: ast.expr) -> bool:
    owner = scope.function.owner
    return owner is not None and isinstance(node, ast.Attribute) and scope.facts.is_fixed_attribute(owner, node.attr)


def _build_single_quotient(scope: Scope, rounding: str, number: ast.BinOp) -> _IntegerExpression | None:
    """Rewrite a nested quotient with one `//`. Swin computes its batch size as `n / (h * w / size / size)`."""
    factors, divisors = _split_fraction(number)
    are_ints = all(scope.infer_value(operand).kind in ("int", "unknown") for operand in (*factors, *divisors))
    if rounding == "ceil" or not are_ints or not scope.is_pure(number):
        return None
    numerator, denominator = (" * ".join(map(scope.get_placeholder, operands)) for operands in (factors, divisors))
    assumption = (
        f"`{scope.format_source(number)}` is made of positive ints, and never falls short of a whole number by rounding"
    )
    denominator = f"({denominator})" if len(divisors) > 1 else denominator
    return _IntegerExpression(f"{numerator} // {denominator}", [assumption], [_NOT_ROUNDED_DOWN])


def _split_fraction(node: ast.expr) -> tuple[list[ast.expr], list[ast.expr]]:
    """Return the factors of the numerator of `node`, and those of its denominator."""
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, (ast.Mult, ast.Div)):
        return [node], []
    factors, divisors = _split_fraction(node.left)
    more_factors, more_divisors = _split_fraction(node.right)[:: 1 if type(node.op) is ast.Mult else -1]
    return factors + more_factors, divisors + more_divisors


def _strip_float_cast(scope: Scope, node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Call) and scope.get_qualified_name(node.func) == "builtins.float" and len(node.args) == 1:
        return node.args[0]
    return node


def _may_be_negative(scope: Scope, node: ast.expr) -> bool:
    """False only for sizes and literals, and their sums, products and quotients."""
    node = resolve_variable(scope, node)
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.Sub) or _may_be_negative(scope, node.left) or _may_be_negative(scope, node.right)
    if isinstance(node, ast.Name):
        stores = [getattr(scope.body.get_statement(store), "value", None) for store in scope.body.find_stores(node.id)]
        return scope.body.is_parameter(node.id) or any(not value or _may_be_negative(scope, value) for value in stores)
    base = node.value if isinstance(node, ast.Subscript) else node
    is_size = getattr(base, "attr", "") == "shape" or queries.get_called_name(base) in ("size", "numel", "len")
    return not is_size and not isinstance(node, ast.Constant)


RULE = Rule(
    name="int-size",
    priority=790,
    trigger="frozen-size",
    summary="`int`, `math` and NumPy fix a size",
    description="""\
During a capture a size is a symbol or a tensor. `int(h)`, `int(h * 0.5)`, `math.ceil(h / 7)` and `np.ceil` turn it
into the number that it was for the example. The engine is then wrong for other sizes, often without a message.

The fix uses integer arithmetic: `h`, `h // 2` and `(h + 6) // 7`. For a factor that is not a literal, a helper finds
the nearest fraction during an export. There is no fix for `round` or a square root; pass the height and the width as
arguments instead of recomputing them.""",
    unsafe="""\
The fix is unsafe if the source does not show that a divisor is a positive int or that a dividend is not negative, if a
factor is not exact in binary, or if the size also goes to code that might need a plain int. Eager PyTorch then
keeps the original result. `repair` asks for consent where the export may differ at some sizes: for a dividend that may
be negative, or a factor such as 0.7, for which `int(90 * 0.7)` is 62.""",
    advice="compute the size with `+`, `*` and `//` alone",
    effects={"dynamo": "wrong", "onnx": "wrong"},
    callees=("int", "round", "ceil", "floor"),
    may_match=lambda scope, node: scope.get_qualified_name(node.func) in _INT_CONVERSIONS,
    check=_find_violation,
    helpers=(_SCALED_SIZE, IS_EXPORTED),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
