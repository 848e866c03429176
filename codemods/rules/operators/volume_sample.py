"""`F.grid_sample` on a volume."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

NEIGHBOURS = read_helper("volume_sample._neighbours", result_models.infer_view_tuple)

SAMPLE_VOLUME = read_helper(
    "volume_sample._sample_volume",
    lambda frame, call: result_models.infer_new_tensor(frame, call)._replace(
        shape=result_models.infer_view(frame, call).shape
    ),
    NEIGHBOURS,
)

_MESSAGE = "TensorRT has no `grid_sample` for a volume"
_FLOAT32_ASSUMPTION = (
    "a model that is captured in half precision, or scripted in float64, may get its coordinates in float32"
)


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    bound_arguments = queries.bind_arguments(node, "input", "grid", "mode", "padding_mode", "align_corners") or {}
    if not bound_arguments.keys() >= {"input", "grid"} or all(
        scope.infer_value(bound_arguments[name]).rank != 5 for name in ("input", "grid")
    ):
        return None
    if "mode" in bound_arguments and not queries.is_constant(bound_arguments["mode"], "bilinear"):
        return Violation(node, _MESSAGE, reason="its mode is not the literal `bilinear`")
    padding, align = bound_arguments.get("padding_mode"), bound_arguments.get("align_corners")
    if padding and not (queries.is_constant(padding, "zeros") or queries.is_constant(padding, "border")):
        return Violation(node, _MESSAGE, reason="its padding mode is not the literal `zeros` or `border`")
    if list(bound_arguments)[:2] != ["input", "grid"] and not all(map(scope.is_pure, bound_arguments.values())):
        return Violation(node, _MESSAGE, reason="its arguments would be evaluated in another order")
    arguments, assumption = (
        [scope.get_placeholder(bound_arguments["input"]), scope.get_placeholder(bound_arguments["grid"])],
        _FLOAT32_ASSUMPTION,
    )
    arguments += [f"padding_mode={scope.get_placeholder(padding)}"] if padding else []
    if align and not queries.is_constant(align, None):
        arguments.append(f"align_corners={scope.get_placeholder(align)}")
        if scope.infer_value(align).kind != "bool" or scope.infer_value(align).optional:
            assumption += f" and that `{scope.format_source(align)}` is a bool and never None"
    return Violation(
        node, _MESSAGE, Fix(Replace(node, f"_sample_volume({', '.join(arguments)})"), (SAMPLE_VOLUME,), assumption)
    )


RULE = Rule(
    name="volume-sample",
    priority=300,
    summary="`F.grid_sample` on a 5-D tensor fails, or falls back on dynamo",
    description="""\
TensorRT's sampling layer takes images only.

The fix gives compilers explicit trilinear interpolation: eight reads for each point, weighted and added, which needs
eight times the memory of the result. Eager PyTorch still runs `grid_sample`. The rule fires where the source, or a run
with `--recipe`, shows that the input or the grid has five axes.""",
    unsafe="""\
On the CPU, PyTorch computes the coordinates of a half tensor in half. The fix uses float32, so a captured model gives
other, more exact values there. A scripted float64 model gets float32 coordinates too. The fix may also have to
assume that `align_corners` is not `None`.""",
    advice="turn the coordinates into flat positions, and read `volume.flatten(2)` at them with `torch.gather`",
    effects={"script": "error", "trace": "error", "dynamo": "fallback", "onnx": "error"},
    callees=("grid_sample",),
    may_match=lambda scope, node: scope.get_qualified_name(node.func) == "torch.nn.functional.grid_sample",
    check=_find_violation,
    helpers=(SAMPLE_VOLUME,),
    errors=(r"aten(?:::|\.)grid_sampler", r"GridSample"),
)
