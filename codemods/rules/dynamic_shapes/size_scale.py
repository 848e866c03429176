"""`interpolate` by a factor that is computed from a size."""

import ast

from trt_codemod.analysis.dataflow.constant_propagation import resolve_default_literal
from trt_codemod.analysis.dataflow.reaching_definitions import find_bound_values, find_reaching_bindings
from trt_codemod.analysis.dataflow.scalar_provenance import is_dynamic_size, iterate_scalar_dependencies
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.export_guards import require_consent
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching import branch_conditions
from trt_codemod.codemods.operator_support.matching import PARAMETERS
from trt_codemod.codemods.operator_support.rendering import load_operator_helper
from trt_codemod.core.edits import Edit, Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_OPERATOR = "torch.nn.functional.interpolate"
_RESIZE = load_operator_helper(
    "scale_factor_resize._interpolate_scaled", load_operator_helper("scale_factor_resize._resample")
)
_FLOAT_SIZE = read_helper("operators.scale_factor_resize._float_size", result_models.make_scalar_model("float"))
_SUPPORTED_PARAMETERS = {"input", "scale_factor", "mode", "align_corners", "antialias"}
_MODES = ("linear", "bilinear", "bicubic")
_MESSAGE = "an export fixes a `scale_factor` that is computed from a size"
_ASSUMPTION = "the factor's divisor is the size of its axis, and that what is added to the new size is between 0 and 1"


def _list_equivalent_expressions(scope: Scope, node: ast.expr) -> list[ast.expr]:
    """Return `node`, followed by the expressions that result from resolving each variable or `float` cast."""
    is_cast = isinstance(node, ast.Call) and scope.get_qualified_name(node.func) == "builtins.float"
    cast_arguments = getattr(node, "args", None) if is_cast else None
    inner = find_bound_values(scope, node) if isinstance(node, ast.Name) else cast_arguments
    is_single_binding = inner and len(inner) == 1 and scope.infer_value(inner[0]).kind == scope.infer_value(node).kind
    return [node, *(_list_equivalent_expressions(scope, inner[0]) if inner and (is_single_binding or is_cast) else ())]


def _render_at_call(scope: Scope, node: ast.expr, call: ast.Call) -> str:
    """Return the source of an equivalent of `node` that has the same value at `call`. Empty if there is none."""
    for expression in _list_equivalent_expressions(scope, node):
        names = queries.find_loaded_names(expression)
        if scope.is_pure(expression) and all(
            find_reaching_bindings(scope, name, expression) == find_reaching_bindings(scope, name, call)
            for name in names
        ):
            return ast.unparse(expression)
    return ""


def _extract_size_and_offset(scope: Scope, factor: ast.expr, call: ast.Call) -> tuple[str, str]:
    """Return the code of `size` and `offset` if `factor` is `(size + offset) / side`. Otherwise one is empty."""
    ratio = _list_equivalent_expressions(scope, factor)[-1]
    if not isinstance(ratio, ast.BinOp) or not isinstance(ratio.op, ast.Div):
        return "", ""
    expressions = _list_equivalent_expressions(scope, ratio.left)
    if int_expressions := [expression for expression in expressions if scope.infer_value(expression).kind == "int"]:
        return _render_at_call(scope, int_expressions[0], call), "0.0"
    match expressions[-1]:
        case ast.BinOp(size, ast.Add(), offset) if not is_dynamic_size(scope, offset):
            is_int = scope.infer_value(size).kind == "int"
            return _render_at_call(scope, size, call) if is_int else "", _render_at_call(scope, offset, call)
    return "", ""


def _find_size_casts(scope: Scope, nodes: list[ast.AST], name: str) -> list[ast.Call]:
    calls = (node for node in nodes if isinstance(node, ast.Call) and len(node.args) == 1)
    return [
        call for call in calls if scope.get_qualified_name(call.func) == name and is_dynamic_size(scope, call.args[0])
    ]


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    bound_arguments = queries.bind_arguments(node, *PARAMETERS["interpolate"].split()) or {}
    factor = bound_arguments.get("scale_factor")
    is_interpolate = scope.get_qualified_name(node.func) == _OPERATOR
    if not is_interpolate or factor is None or not node.args or not is_dynamic_size(scope, factor):
        return None
    mode = resolve_default_literal(scope, bound_arguments.get("mode", ast.Constant("nearest")))
    antialias = resolve_default_literal(scope, bound_arguments.get("antialias", ast.Constant(False)))
    has_antialias = antialias and antialias.value
    if not bound_arguments.keys() <= _SUPPORTED_PARAMETERS or has_antialias or (mode and mode.value not in _MODES):
        return Violation(node, _MESSAGE, reason="the replacement takes only a plain linear or bicubic resize")
    factors = getattr(_list_equivalent_expressions(scope, factor)[-1], "elts", [])
    distinct_factors = {ast.dump(_list_equivalent_expressions(scope, axis_factor)[-1]) for axis_factor in factors}
    if not factors or len(distinct_factors) < len(factors):
        return Violation(node, _MESSAGE, reason="one factor for several axes does not show the new size of each")
    sizes, offsets = zip(*(_extract_size_and_offset(scope, axis_factor, node) for axis_factor in factors), strict=True)
    if not all(sizes + offsets) or len(set(offsets)) > 1:
        return Violation(node, _MESSAGE, reason="the source does not show the new size as an integer")
    image, *keywords = (
        scope.get_placeholder(value) if name == "input" else f"{name}={scope.get_placeholder(value)}"
        for name, value in bound_arguments.items()
    )
    arguments = [image, f"[{', '.join(sizes)}]", offsets[0], *keywords]
    float_casts = _find_size_casts(scope, list(iterate_scalar_dependencies(scope, factor)), "builtins.float")
    extra_edits: list[Edit] = [Replace(cast.func, _FLOAT_SIZE.name) for cast in float_casts]
    checks = [
        statement
        for statement in scope.function.node.body
        if isinstance(statement, ast.Assert)
        and statement.lineno > node.lineno
        and _find_size_casts(scope, queries.walk_nodes(statement.test), "builtins.int")
        and not branch_conditions.is_guarded(scope, statement)
    ]
    extra_edits += [branch_conditions.build_constant_condition_fix(scope, check, True, "").edit for check in checks]
    helpers = (_RESIZE, *[_FLOAT_SIZE] * bool(float_casts), *[IS_EXPORTED] * bool(checks))
    edit = Replace(node, f"{_RESIZE.name}({', '.join(arguments)})")
    fix = Fix(edit, helpers, _ASSUMPTION, extra_edits=tuple(extra_edits))
    # Without an offset, `size / side * side` is below `size` for some sizes, and the result is one element shorter.
    has_no_offset = offsets[0] in ("0", "0.0")
    return Violation(node, _MESSAGE, require_consent(fix, "no size is rounded down") if has_no_offset else fix)


RULE = Rule(
    name="size-scale",
    priority=690,
    summary="`interpolate` by a factor that is computed from a size is frozen for one size",
    description="""\
DINO and the many models built on it resize their position embedding by `(height // patch + 0.1) / side`. Every exporter
keeps the factor of the example, so the engine fails at other sizes. Passing `size` instead would change the values.

The fix gives the exporters gathers at the positions that the factor determines. It keeps `float` from fixing the
factor, and skips a later `assert` that takes `int` of a size. It covers the linear and bicubic modes without
`antialias`. Where an axis keeps its length, PyTorch's CPU and GPU kernels sample differently. The fix follows the
GPU.""",
    unsafe="""\
The fix assumes that the factor is `(size + offset) / side`, where `side` is the length of the axis and `offset` is
between 0 and 1. It needs a factor of its own for each axis. Without an offset, rounding makes PyTorch's result one
element shorter at some sizes, so `repair` asks for consent.""",
    advice="pass `size`, computed with `+`, `*` and `//` alone, if slightly different values will do",
    effects={"dynamo": "error", "onnx": "error"},
    callees=("interpolate",),
    may_match=lambda scope, node: any(keyword.arg == "scale_factor" for keyword in node.keywords),
    check=_find_violation,
    helpers=(_RESIZE, _FLOAT_SIZE, IS_EXPORTED),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
