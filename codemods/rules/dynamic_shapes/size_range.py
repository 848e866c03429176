"""`arange` from a fraction, and `linspace`, with a number of steps that varies."""

import ast

from trt_codemod.analysis.dataflow.scalar_provenance import is_dynamic_size
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.calls import build_helper_fix
from trt_codemod.codemods.emit.sizes import format_factory_keywords, load_factory_helper
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_OFFSET_RANGE = load_factory_helper("sizes._offset_range", "arange")
_LINSPACE = load_factory_helper("sizes._linspace", "linspace")
_UNSUPPORTED_ARGUMENTS = "the replacement does not take these arguments"


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    name = scope.get_qualified_name(node.func)
    if name == "torch.arange":
        return _find_arange_violation(scope, node)
    arguments = queries.bind_arguments(node, "start", "end", "steps", "dtype", "device") or {}
    is_linspace = name == "torch.linspace" and {"start", "end", "steps"} <= arguments.keys()
    if not is_linspace or not is_dynamic_size(scope, arguments["steps"]):
        return None
    message = "`torch.export` fixes the number of steps of `linspace`"
    endpoints = [arguments[name] for name in ("start", "end")]
    are_scalars = all(scope.infer_value(endpoint).is_scalar for endpoint in endpoints)
    if not are_scalars or not all(map(scope.is_pure, arguments.values())):
        return Violation(node, message, reason=_UNSUPPORTED_ARGUMENTS)
    # TorchScript does not pass an int for a float.
    floats = [_format_float_argument(scope, endpoint) for endpoint in endpoints]
    keywords = format_factory_keywords(scope, arguments)
    return Violation(node, message, build_helper_fix(scope, node, _LINSPACE, *floats, arguments["steps"], *keywords))


def _format_float_argument(scope: Scope, node: ast.expr) -> str:
    if (literal := queries.get_int_literal(node)) is not None:
        return f"{literal}.0"
    code = scope.get_placeholder(node)
    return code if scope.infer_value(node).kind == "float" else f"float({code}) if torch.jit.is_scripting() else {code}"


def _find_arange_violation(scope: Scope, node: ast.Call) -> Violation | None:
    start = getattr(node.args[0], "value", None) if len(node.args) > 1 else None
    if not isinstance(start, float) or start.is_integer() or not is_dynamic_size(scope, node.args[1]):
        return None
    message = "Torch-TensorRT cannot build an `arange` from a fraction up to a size that varies"
    arguments = queries.bind_arguments(node, "start", "end", "step", "dtype", "device")
    is_unit_step = arguments is not None and getattr(arguments.get("step", ast.Constant(1)), "value", None) == 1
    if not arguments or not is_unit_step or start > 1 or scope.infer_value(arguments["end"]).kind != "int":
        return Violation(node, message, reason=_UNSUPPORTED_ARGUMENTS, effects={"dynamo": "error"})
    fix = build_helper_fix(scope, node, _OFFSET_RANGE, *node.args[:2], *format_factory_keywords(scope, arguments))
    return Violation(node, message, fix, effects={"dynamo": "error"})


RULE = Rule(
    name="size-range",
    priority=780,
    summary="`linspace`, and `arange` from a fraction, fail when their length varies",
    description="""\
Grids of coordinates are often built with `torch.linspace(-1, 1, w)` or `torch.arange(0.5, w)`. `torch.export` fixes the
number of steps of the first, and Torch-TensorRT cannot convert the second once `w` varies.

The fix gives the exporters a range of integers, which it scales and shifts in float32, or in float64 for a result
of that dtype. Every other execution mode keeps the operator.""",
    advice="scale and shift `torch.arange(w)`",
    effects={"dynamo": "error", "onnx": "error"},
    callees=("arange", "linspace"),
    may_match=lambda scope, node: len(queries.list_arguments(node)) > 1,
    check=_find_violation,
    helpers=(_OFFSET_RANGE, _LINSPACE),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
