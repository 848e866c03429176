"""Keeps `Tensor.view` working on the result of a helper that TorchScript computes with other strides."""

import ast
from dataclasses import replace

from trt_codemod.analysis.dataflow.operator_calls import find_consuming_call
from trt_codemod.analysis.dataflow.reaching_definitions import find_uses
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api
from trt_codemod.core.edits import Fix, Replace


def add_reshape_edits(scope: Scope, result: ast.expr, fix: Fix) -> Fix:
    """Return `fix` with `reshape` for each `view` in the file whose operand may inherit the strides of `result`.

    `reshape` returns the same view wherever `view` succeeds. Only the script route needs it: on the other routes a
    helper can read the strides.
    """
    if "script" not in scope.targets:
        return fix
    edits: list[tuple[Scope, Replace]] = []
    scopes, tensors = {scope.function: scope}, [(scope, result)]
    for current, tensor in tensors:
        if view := _get_view_method(current, tensor):
            edits.append((current, Replace(view, f"{current.get_placeholder(view.value)}.reshape")))
        derived = [(current, node) for node in _find_derived_tensors(current, tensor)]
        if isinstance(current.body.parents[tensor], ast.Return):
            references = scope.facts.references.find_local_references(current.function)
            derived += [
                (scopes.setdefault(caller, scope.get_function_scope(caller)), call)
                for caller, _, call in references
                if call
            ]
        tensors += [pair for pair in derived if pair not in tensors]
    local_edits = tuple(edit for owner, edit in edits if owner is scope)
    return replace(fix, extra_edits=local_edits, external_edits=tuple(pair for pair in edits if pair[0] is not scope))


def _find_derived_tensors(scope: Scope, tensor: ast.expr) -> list[ast.expr]:
    """Return the expressions that directly read `tensor` and may inherit its strides."""
    parent, call = scope.body.parents[tensor], find_consuming_call(scope, tensor)
    if call is not None:
        return [] if queries.get_called_name(call) in ("contiguous", "reshape", "view") else [call]
    if isinstance(parent, ast.BinOp) or (isinstance(parent, ast.Attribute) and parent.attr in torch_api.PERMUTES):
        return [parent]
    return find_uses(scope, tensor)


def _get_view_method(scope: Scope, tensor: ast.expr) -> ast.Attribute | None:
    """Return `tensor.view` if it is called with a shape, and not with a dtype."""
    call = find_consuming_call(scope, tensor)
    if call is None or not isinstance(call.func, ast.Attribute) or call.func.attr != "view":
        return None
    if call.keywords or not call.args or not scope.infer_value(tensor).is_tensor:
        return None
    first = call.args[0]
    is_shape = (
        len(call.args) > 1
        or isinstance(first, ast.Starred)
        or scope.infer_value(first).kind in ("int", "tuple", "list")
    )
    return call.func if is_shape else None
