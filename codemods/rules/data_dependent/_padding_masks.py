"""Follows the width of a padding mask to the attention layers that check it against the length of their keys."""

import ast

from trt_codemod.analysis.dataflow.layer_calls import infer_called_layers
from trt_codemod.analysis.dataflow.operator_calls import find_consuming_call, get_operator_name
from trt_codemod.analysis.dataflow.reaching_definitions import find_uses
from trt_codemod.analysis.index.module_summary import Function
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries

_MAX_CALL_DEPTH = 6


def is_only_key_padding_width(scope: Scope, width: ast.expr) -> bool:
    """`width` only sizes the last axis of masks that are only the `key_padding_mask` of a `MultiheadAttention`.

    That layer raises unless this axis is as long as its keys, so `width` has that value for every accepted input.
    """
    return all(_is_mask_width(scope, use) for use in find_uses(scope, width))


def _is_mask_width(scope: Scope, width: ast.expr) -> bool:
    call = scope.body.parents[width]
    if not isinstance(call, ast.Call):
        return False
    if get_operator_name(scope, call) == "expand":  # The receiver's own use of `width` is followed from `arange`.
        return call.args[-1:] == [width] and any(
            get_operator_name(scope, part) == "arange" for part in queries.walk_nodes(call.func)
        )
    return (
        scope.get_qualified_name(call.func) == "torch.arange" and call.args == [width] and _is_mask_index(scope, call)
    )


def _is_mask_index(scope: Scope, index: ast.expr) -> bool:
    """`index` counts along its last axis, and is only compared with a column of lengths."""
    for use in find_uses(scope, index):
        parent, method = scope.body.parents[use], find_consuming_call(scope, use)
        if isinstance(parent, ast.Compare) and len(parent.ops) == 1:
            lengths = parent.comparators[0] if use is parent.left else parent.left
            is_column = ast.unparse(lengths).endswith((".unsqueeze(1)", ".unsqueeze(-1)", "[:, None]"))
            is_supported_use = is_column and _is_only_key_padding_mask(scope, parent, 0)
        elif isinstance(parent, ast.Subscript):
            is_supported_use = ast.unparse(parent).endswith(("[None]", "[None, :]")) and _is_mask_index(scope, parent)
        else:
            keeps_last_axis = method and (
                get_operator_name(scope, method) in ("expand", "to") or ast.unparse(method).endswith(".unsqueeze(0)")
            )
            is_supported_use = bool(method and keeps_last_axis and _is_mask_index(scope, method))
        if not is_supported_use:
            return False
    return True


def _is_only_key_padding_mask(scope: Scope, mask: ast.expr, depth: int) -> bool:
    return depth < _MAX_CALL_DEPTH and all(_is_key_padding_use(scope, use, depth) for use in find_uses(scope, mask))


def _is_key_padding_use(scope: Scope, mask: ast.expr, depth: int) -> bool:
    parent = scope.body.parents[mask]
    if isinstance(parent, ast.Compare):
        return isinstance(parent.ops[0], (ast.Is, ast.IsNot))
    if isinstance(parent, ast.UnaryOp) and isinstance(parent.op, ast.Invert):
        return _is_only_key_padding_mask(scope, parent, depth)
    if isinstance(parent, ast.Return):
        references = scope.facts.find_callers(scope.function) or []
        return bool(references) and all(
            call is not None and _is_only_key_padding_mask(scope.get_function_scope(caller), call, depth + 1)
            for caller, _, call in references
        )
    call = scope.body.parents[parent] if isinstance(parent, ast.keyword) else parent
    if not isinstance(call, ast.Call):
        return False
    if infer_called_layers(scope, call) == {"MultiheadAttention"}:
        return getattr(parent, "arg", None) == "key_padding_mask" or call.args[3:4] == [mask]
    forwards = _find_forward_methods(scope, call)
    return bool(forwards) and all(
        _is_key_padding_argument(scope.get_function_scope(forward), call, mask, depth + 1) for forward in forwards
    )


def _find_forward_methods(scope: Scope, call: ast.Call) -> list[Function]:
    layer = scope.infer_value(call.func)
    return (layer.kind == "object" and scope.facts.resolve_methods(layer, "forward")) or []


def _is_key_padding_argument(callee: Scope, call: ast.Call, mask: ast.expr, depth: int) -> bool:
    """`callee`, which `call` runs, uses its argument `mask` only as a key padding mask."""
    names = [parameter.arg for parameter in queries.list_parameters(callee.function.node.args)][1:]
    name = next((name for name, value in (queries.bind_arguments(call, *names) or {}).items() if value is mask), "")
    if not name or callee.body.find_stores(name) or name in callee.body.captured_names:
        return False
    return all(_is_only_key_padding_mask(callee, use, depth) for use in callee.body.find_names(name))
