"""`tile` with fewer counts than the tensor has axes."""

import ast

from trt_codemod.analysis.dataflow.operator_calls import get_first_operand, get_operator_name
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import build_helper_fix, format_call
from trt_codemod.codemods.emit.eager_fallback import guard_unsafe_fix
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.call_arguments import list_shape_arguments
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

TILE = read_helper("axes._tile", result_models.infer_new_tensor)
_MAX_COUNTS = 3


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    tensor = get_first_operand(scope, node)
    if tensor is None or scope.get_qualified_name(tensor):
        return None
    value, counts = scope.infer_value(tensor), list_shape_arguments(scope, node)
    if not counts or value.kind not in ("tensor", "unknown") or not value.input_dependent:
        return None
    is_literal_sequence = len(counts) > 1 or counts[0] not in queries.list_arguments(node)
    if not is_literal_sequence and scope.infer_value(counts[0]).kind != "int":
        return None  # a sequence of unknown length
    # A literal count of 1 suggests that the call has a count for every axis.
    if len(counts) >= value.rank if value.rank is not None else 1 in map(queries.get_int_literal, counts):
        return None
    message = "`tile` with fewer counts than axes does not compile"
    if value.rank is not None:
        padded = ", ".join(["1"] * (value.rank - len(counts)) + [scope.get_placeholder(count) for count in counts])
        code = format_call(scope, node.func, *[tensor] * (tensor in node.args), f"({padded})")
        return guard_unsafe_fix(scope, Violation(node, message, Fix(Replace(node, code))))
    if len(counts) > _MAX_COUNTS:
        return Violation(node, message, reason="the source does not show how many axes the tensor has")
    return Violation(node, message, build_helper_fix(scope, node, TILE, tensor, counts))


RULE = Rule(
    name="tile",
    priority=350,
    summary="`tile` with fewer counts than axes fails on the script and trace routes",
    description="""\
The TorchScript frontend renames `tile` to `repeat`, which requires a count for every axis.

The fix inserts the leading ones that `tile` implies: inline where the rank is known, and otherwise with a helper. A
call that already has a count for every axis is not reported.""",
    advice="give a count for every axis: `x.tile((1, 1, 2))`",
    effects={"script": "error", "trace": "error"},
    callees=("tile",),
    may_match=lambda scope, node: get_operator_name(scope, node) == "tile",
    check=_find_violation,
    helpers=(TILE,),
    errors=(r"Number of repeat dimensions cannot be smaller", r"dimensions of repeat dims can not be smaller"),
)
