"""Writes through a boolean mask."""

import ast

from trt_codemod.analysis.dataflow.tensor_provenance import have_same_shape, is_dense
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.eager_fallback import guard_unsafe_fix
from trt_codemod.codemods.emit.indexed_assignment import (
    AS_ROW,
    BASIC_HELPERS,
    FILL_HELPERS,
    MASK_FOR,
    PUT_MASKED,
    WRITE_MASKED,
    WRITE_PICKED,
    find_called_helpers,
    needs_torchscript,
)
from trt_codemod.codemods.rules.writes._assignments import (
    WRITE_NODES,
    Write,
    collect_assumptions,
    find_unfixable_reason,
    may_be_write,
    parse_write,
)
from trt_codemod.codemods.rules.writes._masked_values import (
    Broadcaster,
    PackedValueError,
    is_in_long_loop,
    is_mask_write,
)
from trt_codemod.codemods.rules.writes._rebinding import RebindingBuilder, format_fill_value
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import IN_PLACE, Rule, Violation

_MESSAGE = "a write through a mask has a data-dependent shape"
_PACKED_VALUE_REASON = "the value may hold one row for each selected element: a data-dependent shape"
_HELPERS = (WRITE_MASKED, WRITE_PICKED, PUT_MASKED, MASK_FOR, AS_ROW)
_EXACT_IN_EVERY_DTYPE = 127


def _find_violation(scope: Scope, node: ast.stmt | ast.Call) -> Violation | None:
    write = parse_write(scope, node)
    if write is None or write.method or write.value is None or not is_mask_write(scope, write):
        return None  # an in-place method on a masked read changes a copy
    if reason := find_unfixable_reason(scope, write) or _find_unknown_axes_reason(scope, write):
        return _find_in_place_fill_violation(scope, write) or Violation(node, _MESSAGE, reason=reason)
    builder, broadcaster = RebindingBuilder(scope, write), Broadcaster(scope, write)
    try:
        new_value = broadcaster.format_full_value(builder.view)
    except PackedValueError:
        return Violation(node, _MESSAGE, reason=_PACKED_VALUE_REASON)
    changes_eager = broadcaster.changes_rounding
    if not write.is_update and scope.infer_value(write.value).is_scalar:
        return builder.build_violation(_MESSAGE, _format_fill_statement(scope, builder, broadcaster), _HELPERS)
    code = broadcaster.format_write(builder.view, new_value)
    if _is_full_shape_mask(scope, write):
        if _can_inline_where(scope, write, broadcaster) and not collect_assumptions(scope, write):
            code = f"torch.where({scope.get_placeholder(write.advanced[0].node)}, {new_value}, {builder.view})"
    elif is_in_long_loop(scope, node):
        # A mask may select a few rows, where the rewrite would process all of them in every iteration.
        if put_call := _format_put_call(scope, builder, broadcaster):
            code = put_call
        else:
            changes_eager = True
    return builder.build_violation(
        _MESSAGE, builder.format_assignment(code), _HELPERS, tuple(sorted(broadcaster.assumptions)), changes_eager
    )


def _find_in_place_fill_violation(scope: Scope, write: Write) -> Violation | None:
    """Other code may see this fill. An export follows one that stays in place, which TorchScript's frontend loses."""
    node, (mask, *others) = write.node, write.advanced
    if needs_torchscript(scope.targets) or not isinstance(node, ast.Assign) or len(node.targets) > 1:
        return None
    if others or write.basic or write.outer or mask.dim or _find_unknown_axes_reason(scope, write):
        return None
    if not scope.infer_value(node.value).is_scalar or not all(map(scope.is_pure, (write.base, mask.node, node.value))):
        return None
    base = scope.get_placeholder(write.base)
    mask_source = format_call(scope, MASK_FOR.name, base, mask.node)
    code = f"{base}.masked_fill_({mask_source}, {format_fill_value(scope, node.value, base)})"
    fix = Fix(Replace(node, code), find_called_helpers(code, MASK_FOR, *FILL_HELPERS))
    return guard_unsafe_fix(scope, Violation(node, _MESSAGE, fix))


def _find_unknown_axes_reason(scope: Scope, write: Write) -> str:
    mask = write.advanced[0]
    if len(write.advanced) > 1:
        return "the mask is paired with another index, so the shape depends on the data"

    rank = scope.infer_value(mask.node).rank
    is_unknown = rank == 0 or (rank != 1 and write.has_basic_index_after(mask))
    return "the number of axes that the mask covers is not known" if is_unknown else ""


def _is_full_shape_mask(scope: Scope, write: Write) -> bool:
    """The mask has the shape and the device of the whole tensor."""
    mask = write.advanced[0]
    is_whole = (
        not write.basic and not write.outer and mask.kind == "mask" and scope.infer_value(mask.node).dtype == "bool"
    )
    return is_whole and have_same_shape(scope, mask.node, write.base)


def _can_inline_where(scope: Scope, write: Write, broadcaster: Broadcaster) -> bool:
    """The value is arithmetic of numbers and the tensor itself, so `torch.where` keeps its dtype and strides."""
    is_dense_float = scope.infer_value(write.base).dtype == "float" and is_dense(scope, write.base)
    if broadcaster.needs_guard or broadcaster.has_calls or not is_dense_float:
        return False
    pending = [write.value] if write.value else []
    for part in pending:
        if isinstance(part, (ast.BinOp, ast.UnaryOp)):
            pending += [child for child in queries.list_children(part) if isinstance(child, ast.expr)]
        elif not scope.infer_value(part).is_scalar and ast.unparse(part) != ast.unparse(write.target):
            return False
    return True


def _format_fill_statement(scope: Scope, builder: RebindingBuilder, broadcaster: Broadcaster) -> str:
    """Return the statement for a fill with a number. `masked_fill_` is what eager PyTorch runs for it."""
    write, view = builder.write, builder.view
    assert write.value is not None
    mask = scope.get_placeholder(write.advanced[0].node)
    number = format_fill_value(scope, write.value, scope.get_placeholder(write.base))
    if not _is_full_shape_mask(scope, write):
        if not is_in_long_loop(scope, write.node):
            return builder.format_assignment(broadcaster.format_write(view, f"torch.full_like({view}, {number})"))
        mask = f"_mask_for({view}, {mask}{f', {broadcaster.dim}' if broadcaster.dim else ''})"
    fill = f"{view}.masked_fill_({mask}, {number})"
    if needs_torchscript(scope.targets) or write.basic or write.outer:
        return builder.format_assignment(fill)
    return "\n".join([*builder.hoisted_statements, fill])


def _format_put_call(scope: Scope, builder: RebindingBuilder, broadcaster: Broadcaster) -> str:
    """Return a call that keeps the write in eager, if it assigns or adds one value for all the selected elements."""
    write, value = builder.write, builder.write.value
    operator = type(write.node.op) if isinstance(write.node, ast.AugAssign) else None
    if value is None or broadcaster.has_selection(value) or operator not in (None, ast.Add, ast.Sub):
        return ""
    row = scope.get_placeholder(value)
    if scope.infer_value(value).is_scalar:
        number = queries.get_int_literal(value)
        if number is None or abs(number) > _EXACT_IN_EVERY_DTYPE:
            return ""
        row = builder.format_scalar_tensor(value)
    arguments = [builder.view, scope.get_placeholder(write.advanced[0].node), f"-{row}" if operator is ast.Sub else row]
    arguments += [f"{broadcaster.dim}"] * bool(broadcaster.dim) + ["add=True"] * bool(operator)
    return f"_put_masked({', '.join(arguments)})"


RULE = Rule(
    name="mask-write",
    priority=550,
    summary="`t[mask] = v` falls back to PyTorch or fails on every route",
    description="""\
How many elements a mask selects depends on the data, and an engine's shapes cannot.

The fix computes the new value for every element and selects with `masked_fill_` or `torch.where`. It is inline where
the mask is computed from the tensor itself, and otherwise a helper aligns the mask with the tensor's axes. That
works for a number, for a single row that is broadcast, and for elementwise arithmetic on `t[mask]` itself. Where
such arithmetic could turn an element that is not selected into a NaN gradient, those elements are first replaced by
ones. A value with one row for each selected element has no fixed-shape form, and is reported.

Eager PyTorch keeps the original statement in an `else` branch where the fix could change a last bit, as of `sigmoid`
or `**`, or would slow a loop of more than four iterations.""",
    unsafe="""\
The fix is unsafe where other code may see the write, as for `slice-write`, and where computing the value for every
element may divide ints by zero, or give another tensor a NaN gradient in a scripted or traced model. Eager PyTorch is
unchanged in each case.""",
    advice="compute the value for every element and select with `torch.where(mask, value, t)`",
    effects={"script": "error", "trace": "error", "dynamo": "fallback", "onnx": "error"},
    callees=(IN_PLACE,),
    nodes=WRITE_NODES,
    may_match=may_be_write,
    check=_find_violation,
    helpers=(*_HELPERS, *BASIC_HELPERS),
    errors=(r"aten::index_put_?\b", r"aten\.index_put", r"aten::nonzero|NonZero|nonzero_layer"),
)
