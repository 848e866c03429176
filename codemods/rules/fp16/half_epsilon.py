"""An epsilon that is zero in half."""

import ast

from trt_codemod.analysis.dataflow.constant_propagation import underflows_float16
from trt_codemod.analysis.dataflow.dtype_provenance import may_be_half
from trt_codemod.analysis.dataflow.operator_calls import find_consuming_call
from trt_codemod.analysis.dataflow.reaching_definitions import resolve_variable
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.rules.fp16 import _square_roots
from trt_codemod.codemods.rules.fp16._upcast import (
    IN_RANGE,
    NARROWED,
    UNSAFE_DESCRIPTION,
    WIDENED,
    Upcast,
    build_constant_violation,
    build_upcast,
    get_overflow_assumption,
    get_tensor_operand,
)
from trt_codemod.codemods.rules.fp16._upcast_region import UpcastRegion
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_SMALLEST_NORMAL = 2.0**-14
_GUARDS = ("add", "clamp", "clamp_min", "clip")
_MESSAGE = "in half this epsilon is zero, so the result is infinite or NaN if the value that it guards is zero"


def _find_epsilon(scope: Scope, node: ast.expr) -> ast.expr | None:
    """The epsilon of `t + eps` or `t.clamp(min=eps)`."""
    parts = []
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        parts = [node.right, node.left]
    elif isinstance(node, ast.Call) and scope.get_callee_name(node) in _GUARDS:
        parts = queries.list_arguments(node)
    return next((part for part in parts if underflows_float16(scope, part)), None)


def _find_guarded_tensor(scope: Scope, node: ast.expr) -> ast.expr | None:
    """The tensor that `node` keeps away from zero with too small an epsilon."""
    if (epsilon := _find_epsilon(scope, node)) is None:
        return None
    if isinstance(node, ast.BinOp):
        tensor: ast.expr | None = node.left if epsilon is node.right else node.right
        is_tensor = scope.infer_value(node).is_tensor or find_consuming_call(scope, node) is not None
    else:
        tensor, is_tensor = get_tensor_operand(scope, node) if isinstance(node, ast.Call) else None, True
    return tensor if is_tensor and tensor is not None and may_be_half(scope, tensor) else None


def _match_guarded_tensor(scope: Scope, node: ast.expr) -> Upcast | None:
    tensor = _find_guarded_tensor(scope, node)
    return None if tensor is None else build_upcast(scope, tensor)


def _is_candidate(scope: Scope, node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        return _find_epsilon(scope, resolve_variable(scope, node.right)) is not None or bool(
            _match_subnormal_guard(scope, node.right)
        )
    return _square_roots.may_be_square_root(scope, node)


def _find_violation(scope: Scope, node: ast.expr) -> Violation | None:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        return _find_divisor_violation(scope, resolve_variable(scope, node.right)) or _find_quotient_violation(
            scope, node
        )
    operand = _square_roots.get_root_operand(scope, node)
    if operand is None or UpcastRegion(scope, operand, _square_roots.match_square).upcasts:
        return None  # The squares are upcast anyway, which also preserves the epsilon.
    return UpcastRegion(scope, operand, _match_guarded_tensor).build_violation(node, _MESSAGE, through_scaling=True)


def _match_subnormal_guard(scope: Scope, divisor: ast.expr) -> tuple[ast.expr, ast.expr] | None:
    """The terms of `t + eps`, for an epsilon that half holds only as a subnormal number."""
    if not isinstance(divisor, ast.BinOp) or not isinstance(divisor.op, ast.Add):
        return None
    epsilon = getattr(resolve_variable(scope, divisor.right), "value", None)
    return (divisor.left, divisor.right) if isinstance(epsilon, float) and 0 < epsilon < _SMALLEST_NORMAL else None


def _find_quotient_violation(scope: Scope, node: ast.BinOp) -> Violation | None:
    if (terms := _match_subnormal_guard(scope, node.right)) is None or not scope.is_pure(node.left):
        return None
    if not all(
        scope.infer_value(operand).is_tensor and may_be_half(scope, operand) for operand in (node.left, terms[0])
    ):
        return None
    numerator, guarded, epsilon = map(scope.get_placeholder, (node.left, *terms))
    code = f"{NARROWED.name}({WIDENED.name}({numerator}) / ({WIDENED.name}({guarded}) + {epsilon}), {numerator})"
    message = "in half an engine may lose this epsilon, which gives NaN if the value that it guards is zero"
    return Violation(node, message, Fix(Replace(node, code), (WIDENED, NARROWED)), speculative=True)


def _find_divisor_violation(scope: Scope, divisor: ast.expr) -> Violation | None:
    tensor, epsilon = _find_guarded_tensor(scope, divisor), _find_epsilon(scope, divisor)
    if tensor is None or epsilon is None:
        return None
    return build_constant_violation(scope, divisor, tensor, epsilon, _MESSAGE, get_overflow_assumption(scope))


RULE = Rule(
    name="half-epsilon",
    priority=120,
    summary="an epsilon such as `1e-9` is zero in half",
    description="""\
The least positive number in half is 6e-8, so `1e-8` and anything smaller rounds to zero. `x / (total + 1e-9)` then
gives NaN for an empty row, and `log(x + 1e-10)` gives `-inf` for silence.

The rule finds `t + eps` and `t.clamp(min=eps)` in a divisor, and under a root or a logarithm. When a model in half is
traced or exported, the fix raises the epsilon of a divisor to 6e-8. A root or a logarithm depends on the epsilon's own
value, so the fix computes it in float32. Eager results are bitwise unchanged. With the newer ONNX exporter, one
measured logarithm stays wrong after the fix. `repair` also tries a division in float32 where the epsilon is below
6e-5.""",
    advice="compute it in float32, or use an epsilon of at least `1e-7`",
    effects={"dynamo": "wrong", "onnx": "wrong"},
    callees=_square_roots.CALLEES,
    nodes=(ast.BinOp,),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(IN_RANGE, WIDENED, NARROWED),
    unsafe=UNSAFE_DESCRIPTION,
    when="half",
    depends_on_values=True,
    relevant_targets=EXPORT_TARGETS,
)
