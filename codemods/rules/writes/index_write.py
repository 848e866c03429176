"""Writes at positions that a tensor lists, by subscript or by `index_put`."""

import ast
from dataclasses import replace

from trt_codemod.analysis.dataflow.tensor_provenance import is_non_negative
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.indexed_assignment import (
    BASIC_HELPERS,
    TAKE_AT,
    WRITE_AT,
    WRITE_BY,
    WRITE_PICKED,
    find_called_helpers,
)
from trt_codemod.codemods.matching.method_calls import build_method_violation, match_method_call
from trt_codemod.codemods.matching.subscripts import (
    are_adjacent_dims,
    classify_index_item,
    compute_dim_after,
    render_index_tensor,
    render_subscript,
)
from trt_codemod.codemods.rules.writes._assignments import (
    LOST_WRITE,
    WRITE_NODES,
    Write,
    find_unfixable_reason,
    may_be_write,
    parse_write,
)
from trt_codemod.codemods.rules.writes._masked_values import is_in_long_loop, is_mask_write
from trt_codemod.codemods.rules.writes._rebinding import RebindingBuilder
from trt_codemod.core.findings import Effect
from trt_codemod.core.routes import Target
from trt_codemod.core.rule import IN_PLACE, Rule, Violation

_MESSAGE = "a write through an index tensor is lost or fails to compile"
_HELPERS = (WRITE_AT, WRITE_BY, WRITE_PICKED, TAKE_AT)


def _is_candidate(scope: Scope, node: ast.AST) -> bool:
    return queries.get_called_name(node) in ("index_put", "index_put_") or may_be_write(scope, node)


def _find_violation(scope: Scope, node: ast.stmt | ast.Call) -> Violation | None:
    if isinstance(node, ast.Call):
        is_index_put = queries.get_called_name(node).startswith("index_put")
        violation = _find_index_put_violation(scope, node) if is_index_put else None
        return violation and replace(violation, effects=LOST_WRITE)
    write = parse_write(scope, node)
    if write is None or not write.advanced or is_mask_write(scope, write):
        return None
    return replace(_build_assignment_violation(scope, write), effects=_compute_effects(scope, write))


def _compute_effects(scope: Scope, write: Write) -> dict[Target, Effect] | None:
    """Dynamo compiles indices on the leading axes, unless an update reads paired negative ones. None: all targets."""
    indices = write.advanced
    if write.basic or write.outer or [component.dim for component in indices] != list(range(len(indices))):
        return None
    if write.is_update and len(indices) > 1 and not all(is_non_negative(scope, index.node) for index in indices):
        return {**LOST_WRITE, "dynamo": "wrong", "onnx": "wrong"}
    return {**LOST_WRITE, "dynamo": "fallback"} if _may_be_masked_fill(scope, write) else LOST_WRITE


def _may_be_masked_fill(scope: Scope, write: Write) -> bool:
    """One index of unknown dtype takes a number, so the write has a fixed-shape form even if the index is a mask."""
    (first, *others), value = write.advanced, write.value
    if others or first.kind != "tensor" or value is None or not scope.infer_value(value).is_scalar:
        return False
    # An update is then computed for every element, which would slow a loop.
    is_linear = isinstance(getattr(write.node, "op", None), (ast.Add, ast.Sub, ast.Mult, ast.Div))
    return not write.is_update or (is_linear and not is_in_long_loop(scope, write.node))


def _build_assignment_violation(scope: Scope, write: Write) -> Violation:
    if reason := find_unfixable_reason(scope, write):
        return Violation(write.node, _MESSAGE, reason=reason)
    indices = write.advanced
    dims = tuple(compute_dim_after(component, write.basic) for component in indices)
    if not are_adjacent_dims(dims):
        return Violation(write.node, _MESSAGE, reason="the indexed axes are not next to each other")
    possible_masks = [component for component in indices if component.kind == "tensor"]
    may_shift_axes = any(write.has_basic_index_after(mask) for mask in possible_masks)
    assumes = (
        (f"`{scope.format_source(possible_masks[0].node)}` is not a mask of several axes",) if may_shift_axes else ()
    )
    builder = RebindingBuilder(scope, write)
    view, dim = builder.view, dims[0]
    index_source = ", ".join(render_index_tensor(scope, component) for component in indices)
    if _may_be_masked_fill(scope, write):
        new_view = f"_write_picked({view}, {index_source}, {builder.format_new_value(view)}{f', {dim}' if dim else ''})"
    elif len(indices) > 1:
        value = builder.format_new_value(f"_take_at({view}, {dim}, [{index_source}])")
        new_view = f"_write_at({view}, {dim}, [{index_source}], {value})"
    else:
        value = builder.format_new_value(render_subscript(view, {dim: scope.get_placeholder(indices[0].node)}))
        helper, index = ("_write_by", index_source) if possible_masks else ("_write_at", f"[{index_source}]")
        new_view = f"{helper}({view}, {dim}, {index}, {value})"
    return builder.build_violation(_MESSAGE, builder.format_assignment(new_view), _HELPERS, assumes)


def _find_index_put_violation(scope: Scope, node: ast.Call) -> Violation | None:
    method = match_method_call(scope, node, "indices", "values", "accumulate")
    if method is None or not {"indices", "values"} <= method.arguments.keys():
        return None
    accumulate = method.arguments.get("accumulate")
    if accumulate is not None and not queries.is_constant(accumulate, False):
        return None
    index_nodes = getattr(method.arguments["indices"], "elts", [])
    kinds = [classify_index_item(scope, item) for item in index_nodes]
    if not kinds or not set(kinds) <= {"positions", "tensor"}:
        return Violation(node, _MESSAGE, reason="its indices are not written out as tensors of positions")
    tensor = scope.get_placeholder(method.tensor) + ("" if method.in_place else ".clone()")
    helper, indices = (WRITE_BY, index_nodes[0]) if kinds == ["tensor"] else (WRITE_AT, index_nodes)
    code = format_call(scope, helper.name, tensor, 0, indices, method.arguments["values"])
    return build_method_violation(scope, method, _MESSAGE, code, *find_called_helpers(code, *_HELPERS))


RULE = Rule(
    name="index-write",
    priority=540,
    trigger="any-input",
    summary="`canvas[:, idx] = v` is lost on the script and trace routes, and an error on dynamo",
    description="""\
A write at the positions that a tensor lists, as in the PointPillars scatter or with `index_put`, is dropped by the
TorchScript frontend. Dynamo takes it only when the indices are on the leading axes.

The fix rebinds the name to the result of a helper, which keeps the assignment in eager PyTorch and gives a compiler a
`scatter`, with negative positions wrapped. Where the source does not show that the index holds positions, the helper
also takes a mask. As in PyTorch, which value is stored at a repeated position is not defined on a GPU.""",
    unsafe="""\
The fix is unsafe where other code may see the write, as for `slice-write`, and where an index of unknown dtype comes
before a slice, which a mask of several axes would move.""",
    advice="build the tensor with `scatter` and return or store the result",
    effects={"script": "wrong", "trace": "wrong", "dynamo": "error"},
    callees=(IN_PLACE, "index_put"),
    nodes=WRITE_NODES,
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(*_HELPERS, *BASIC_HELPERS),
    errors=(r"aten::index_put_?\b", r"aten\.index_put"),
)
