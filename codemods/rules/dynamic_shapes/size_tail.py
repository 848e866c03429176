"""A slice that starts a fixed distance before the end of an axis that varies."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.emit.sizes import build_size_source
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_FROM_END = read_helper("sizes._from_end", result_models.make_scalar_model("int"))


def _find_negative_starts(node: ast.Subscript) -> dict[int, ast.UnaryOp]:
    """Return the negated slice starts by axis. Empty unless every item indexes exactly one axis."""
    return {
        axis: item.lower
        for axis, item in queries.get_slices_by_axis(node).items()
        if isinstance(item.lower, ast.UnaryOp) and isinstance(item.lower.op, ast.USub)
    }


def _find_violation(scope: Scope, node: ast.Subscript) -> Violation | None:
    tensor, starts = scope.infer_value(node.value), _find_negative_starts(node)
    if not tensor.is_tensor or not tensor.input_dependent or not scope.is_pure(node.value):
        return None
    if tensor.dynamic_dims is not None and tensor.rank:
        dynamic_dims = tensor.dynamic_dims if len(tensor.dynamic_dims) > 1 else ()
        starts = {axis: start for axis, start in starts.items() if axis % tensor.rank in dynamic_dims}
    counts = {axis: start.operand for axis, start in starts.items()}
    if not counts or any(scope.infer_value(count).kind not in ("int", "unknown") for count in counts.values()):
        return None
    first, *others = (
        Replace(starts[axis], format_call(scope, _FROM_END.name, build_size_source(node.value, axis), count))
        for axis, count in counts.items()
    )
    message = "Torch-TensorRT cannot start a slice from the end of an axis that varies, if another varies too"
    required_lengths = [
        f"`{scope.format_source(count)}`" for count in counts.values() if queries.get_int_literal(count) != 1
    ]
    assumption = f"the axis is never shorter than {' or '.join(required_lengths)}" if required_lengths else ""
    is_known = tensor.dynamic_dims is not None or (1 in starts and len(queries.get_index_items(node)) > 2)
    fix = Fix(first, (_FROM_END,), assumption, extra_edits=tuple(others))
    return Violation(node, message, fix, speculative=not is_known)


RULE = Rule(
    name="size-tail",
    priority=730,
    summary="`x[:, -n:]` fails on dynamo along an axis that varies",
    description="""\
Models keep their last tokens in this way. If the batch varies too, Torch-TensorRT builds an invalid slice from the
negative start, and the error comes at some later layer.

The fix gives `torch.export` the start as a distance from the front. Every other execution mode keeps the negative
start. The rule reports a slice along an axis that a recipe shows to vary, and without a recipe one along the second of
three or more axes.""",
    unsafe="Except for `-1:`, the fix assumes that the axis is at least as long as the distance.",
    advice="write `x[:, x.size(1) - n :]`",
    effects={"dynamo": "error"},
    nodes=(ast.Subscript,),
    may_match=lambda scope, node: isinstance(node.ctx, ast.Load) and bool(_find_negative_starts(node)),
    check=_find_violation,
    helpers=(_FROM_END,),
    errors=(r"Slice\]_output has axis \d+ with inherently negative length",),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
