"""A `-1` in a reshape, for which an exporter cannot prove that the number of channels is static."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import build_helper_fix
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.call_arguments import list_shape_arguments
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_FIXED_AXIS = read_helper("sizes._fixed_axis", result_models.infer_identity)


def _find_inferred_axis(scope: Scope, node: ast.Call) -> int:
    """Return the axis whose size argument is -1, or 0 if there is none."""
    sizes = list(map(queries.get_int_literal, list_shape_arguments(scope, node)))
    return sizes.index(-1) if -1 in sizes else 0


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    axis, value = _find_inferred_axis(scope, node), scope.infer_value(node)
    has_other_dynamic_dims = value.dynamic_dims is None or (value.dynamic_dims and axis not in value.dynamic_dims)
    if not value.is_tensor or not value.input_dependent or not has_other_dynamic_dims:
        return None
    if queries.get_called_name(scope.body.parents[node]).rstrip("_") == _FIXED_AXIS.name:
        return None
    assumption = f"axis {axis} of the result has the same size for every input"
    fix = build_helper_fix(scope, node, _FIXED_AXIS, node, axis, assumes=assumption)
    return Violation(node, "the size that `-1` stands for counts as varying, which a later layer may not take", fix)


RULE = Rule(
    name="inferred-axis",
    priority=650,
    summary="a `-1` in a reshape makes the number of channels vary",
    description="""\
When other sizes vary, an exporter cannot always tell that the `-1` in `x.reshape(b, h, w, -1)` is a constant. A
convolution or a norm further on then fails to build, because it needs a fixed number of channels.

Most such reshapes are harmless, so this rule is off by default. `repair` tries it where the recipe shows that the axis
keeps its size. The fix states that size during an export.""",
    unsafe="The fix assumes that the axis has the same size for every input.",
    advice="give the number of channels in place of `-1`",
    effects={"dynamo": "error", "onnx": "error"},
    callees=("reshape", "view"),
    may_match=lambda scope, node: _find_inferred_axis(scope, node) > 0,
    check=_find_violation,
    helpers=(_FIXED_AXIS,),
    errors=(r"Channel dim can't be dynamic",),
    opt_in=True,
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
