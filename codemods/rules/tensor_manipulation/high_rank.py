"""A reshape to more axes than TensorRT has."""

import ast
import math

from trt_codemod.analysis.dataflow.operator_calls import find_consuming_call, get_first_operand, get_operator_name
from trt_codemod.analysis.dataflow.reaching_definitions import find_uses, get_assigned_name
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.matching.call_arguments import list_shape_arguments
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

_MAX_RANK = 8
_RESHAPES = ("reshape", "view")


def _is_candidate(scope: Scope, node: ast.Call) -> bool:
    return get_operator_name(scope, node) in _RESHAPES and len(list_shape_arguments(scope, node)) > _MAX_RANK


def _is_only_reshaped(scope: Scope, node: ast.expr) -> bool:
    """Whether later code depends only on the order of the elements of `node`, and not on its shape."""
    for use in find_uses(scope, node):
        call = find_consuming_call(scope, use)
        name = get_operator_name(scope, call) if call else ""
        flattens = call is not None and name == "flatten" and not list_shape_arguments(scope, call)
        if not (name in _RESHAPES or flattens or (call and name == "contiguous" and _is_only_reshaped(scope, call))):
            return False
    return True


def _group_consecutive_axes(order: list[int]) -> list[list[int]]:
    """Return the runs of axes that stay adjacent, in their new order."""
    groups: list[list[int]] = []
    for axis in order:
        if groups and groups[-1][-1] + 1 == axis:
            groups[-1].append(axis)
        else:
            groups.append([axis])
    return groups


def _format_product(scope: Scope, sizes: list[ast.expr]) -> str:
    literals = [literal for literal in map(queries.get_int_literal, sizes) if literal is not None]
    if -1 in literals:
        return "-1"
    factors = [scope.get_placeholder(size) for size in sizes if queries.get_int_literal(size) is None]
    return " * ".join(factors + [str(math.prod(literals))] * (math.prod(literals) != 1 or not factors))


def _format_merged_permute(scope: Scope, sizes: list[list[ast.expr]], order: list[int]) -> str | None:
    """Return a reshape and a permute that put the axes of `sizes` in `order`. None if that exceeds `_MAX_RANK`."""
    groups = _group_consecutive_axes(order)
    if len(groups) > _MAX_RANK:
        return None
    merged = sorted(groups)
    shape = ", ".join(_format_product(scope, [size for axis in group for size in sizes[axis]]) for group in merged)
    return f".reshape({shape}).permute({', '.join(str(merged.index(group)) for group in groups)})"


def _format_permute_chain(scope: Scope, sizes: list[ast.expr], order: list[int]) -> str | None:
    if direct := _format_merged_permute(scope, [[size] for size in sizes], order):
        return direct
    # Otherwise permute the leading axes first. The sizes are then written twice.
    for count in range(1, len(order)):
        intermediate_order = order[:count] + sorted(order[count:])
        first = _format_merged_permute(scope, [[size] for size in sizes], intermediate_order)
        second = _format_merged_permute(
            scope, [[sizes[axis]] for axis in intermediate_order], [intermediate_order.index(axis) for axis in order]
        )
        if first and second:
            return first + second
    return None


def _find_following_permute(scope: Scope, node: ast.Call) -> ast.Call | None:
    """Return the `permute` of `node`, if it is in the same expression or is the value of the next assignment."""
    uses, body = find_uses(scope, node), scope.body
    call = find_consuming_call(scope, uses[0]) if len(uses) == 1 else None
    if call is None or get_operator_name(scope, call) != "permute":
        return None
    if uses[0] is node:
        return call
    first, second = body.get_statement(node), body.get_statement(call)
    adjacent = body.get_block(first)[body.get_block_index(first) + 1 :][:1] == [second]
    is_assigned = isinstance(second, ast.Assign) and get_assigned_name(second) and second.value is call
    return call if adjacent and is_assigned else None


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    sizes = list_shape_arguments(scope, node)
    tensor = get_first_operand(scope, node)
    permute = _find_following_permute(scope, node)
    value = scope.infer_value(tensor) if tensor else None
    if value is None or value.kind not in ("tensor", "unknown") or not value.input_dependent:
        return None
    message = f"a tensor with {len(sizes)} axes is more than the {_MAX_RANK} that TensorRT has"
    axes = list_shape_arguments(scope, permute) if permute else []
    order = [axis % len(sizes) for axis in map(queries.get_int_literal, axes) if axis is not None]
    if permute is None or sorted(order) != list(range(len(sizes))):
        return Violation(node, message, reason="it is not followed at once by a `permute` of literal axes")
    if not _is_only_reshaped(scope, permute):
        return Violation(node, message, reason="later code may rely on the shape of the permuted tensor")
    chain = _format_permute_chain(scope, sizes, order) if all(map(scope.is_pure, sizes)) else None
    if chain is None:
        return Violation(node, message, reason="its axes cannot be merged")
    code = scope.get_placeholder(tensor) + chain
    first, last = scope.body.get_statement(node), scope.body.get_statement(permute)
    if isinstance(last, ast.Assign) and first is not last:
        edit = Replace(first, f"{scope.get_placeholder(last.targets[0])} = {code}", last_statement=last)
        return Violation(node, message, Fix(edit))
    return Violation(node, message, Fix(Replace(permute, code)))


RULE = Rule(
    name="high-rank",
    priority=320,
    summary="A tensor with more than 8 axes fails on every route",
    description="""\
TensorRT's tensors have at most 8 axes. Code that cuts a video or an image into patches can exceed that temporarily,
between a reshape, a permute and a second reshape.

The fix merges the axes that the permute keeps next to each other. If that is not enough, it permutes in two steps.""",
    advice="merge axes that stay next to each other, or permute in two steps with a reshape between them",
    effects={"script": "error", "trace": "error", "dynamo": "error", "onnx": "error"},
    callees=_RESHAPES,
    may_match=_is_candidate,
    check=_find_violation,
    errors=(r"MAX_DIMS|exceeds the max number of dimensions",),
)
