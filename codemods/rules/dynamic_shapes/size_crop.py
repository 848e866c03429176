"""A crop to a size that varies."""

import ast

from trt_codemod.analysis.dataflow.scalar_provenance import is_dynamic_size
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import build_helper_fix
from trt_codemod.codemods.emit.export_guards import require_consent
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_CROPPED = read_helper("sizes._cropped", result_models.infer_view)


def _find_slice_stops(node: ast.Subscript) -> dict[int, ast.expr]:
    """Return the stop of each slice by axis. Empty unless every item is a slice from index 0 without a step."""
    stops = {}
    for axis, item in queries.get_items_by_axis(node).items():
        if not isinstance(item, ast.Slice) or item.step or (item.lower and not queries.is_constant(item.lower, 0)):
            return {}
        if item.upper:
            stops[axis] = item.upper
    return stops


def _find_violation(scope: Scope, node: ast.Subscript) -> Violation | None:
    stops = _find_slice_stops(node)
    if not scope.infer_value(node.value).is_tensor or not scope.infer_value(node.value).input_dependent:
        return None
    if not all(scope.infer_value(stop).kind == "int" and not isinstance(stop, ast.UnaryOp) for stop in stops.values()):
        return None
    if not any(is_dynamic_size(scope, stop) for stop in stops.values()):
        return None

    assumption = "each slice ends inside its axis, and that nothing writes to the result"
    message = "the newer ONNX exporter may not know the size that this crop leaves"
    fix = build_helper_fix(scope, node, _CROPPED, node.value, str(list(stops)), [*stops.values()], assumes=assumption)
    return Violation(node, message, require_consent(fix, "ends inside each axis"))


RULE = Rule(
    name="size-crop",
    priority=740,
    summary="after a crop to a size that varies, the newer ONNX exporter loses track of the size",
    description="""\
A decoder crops an upsampled map to its skip connection with `x[:, :, :h, :w]`. If the exporter cannot prove that the
slice ends inside the axis, it treats the size as depending on data, and stops at the next layer that needs it.

Most crops are harmless, so this rule is off by default. The fix gives a trace or an export a gather, whose size is
known. Eager PyTorch keeps the slice.""",
    unsafe="""\
A gather copies, and does not stop at the end of the axis. The fix assumes that neither matters, and `repair` asks for
consent.""",
    advice="crop with `index_select` and a range",
    effects={"onnx": "error"},
    nodes=(ast.Subscript,),
    may_match=lambda scope, node: (
        isinstance(node.ctx, ast.Load) and queries.is_multi_axis_subscript(node) and bool(_find_slice_stops(node))
    ),
    check=_find_violation,
    helpers=(_CROPPED,),
    opt_in=True,
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
