"""Static bounds on the values in an integer tensor."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING

from trt_codemod.analysis.dataflow.operator_calls import get_first_operand, get_operator_name
from trt_codemod.analysis.dataflow.reaching_definitions import find_last_binding, resolve_variable
from trt_codemod.analysis.index.module_summary import Function
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

_FACTORY_OPERATORS = torch_api.FACTORIES | torch_api.LIKE_FACTORIES | torch_api.NEW_FACTORIES
_INDEX_OPERATORS = torch_api.INDEX_OPERATORS | torch_api.VALUE_INDEX_OPERATORS | {"nonzero"}
_COUNT_DTYPES = ("bool", "uint8", "float")
_MAX_EXPRESSIONS = 200


def _is_computed_from(scope: Scope, node: ast.expr, is_source: Callable[[ast.expr], bool]) -> bool:
    """Return whether every tensor that `node` is computed from satisfies `is_source`."""
    pending = [node]
    for part in pending:
        part = resolve_variable(scope, part)
        if scope.infer_value(part).is_scalar or is_source(part):
            continue
        if isinstance(part, (ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple)):
            pending += [child for child in queries.list_children(part) if isinstance(child, ast.expr)]
        elif isinstance(part, ast.Subscript):
            indices = (item for item in queries.get_index_items(part) if scope.infer_value(item).is_tensor)
            pending += [part.value, *indices]
        elif isinstance(part, ast.Call) and (first := get_first_operand(scope, part)):
            casts = get_operator_name(scope, part) in ("to", "type_as")
            others = () if casts else (argument for argument in part.args if argument is not first)
            pending += [first, *(argument for argument in others if scope.infer_value(argument).is_tensor)]
        elif isinstance(part, ast.Call) and part.args and _is_helper(scope, part.func):
            pending.append(part.args[0])
        elif isinstance(part, ast.Name) and (assigned := _list_assigned_values(scope, part)):
            pending += [value for value in assigned if value not in pending]
        else:
            return False
        if len(pending) > _MAX_EXPRESSIONS:
            return False
    return True


def _is_helper(scope: Scope, name: ast.expr) -> bool:
    """Return whether `name` is an emitted helper, which an earlier fix wrapped around its first argument."""
    return any(isinstance(ref, Function) and scope.facts.get_helper_result(ref) for ref in scope.infer_value(name).refs)


def _list_assigned_values(scope: Scope, name: ast.Name) -> list[ast.expr]:
    """Return the value that `name` was unpacked from or, after a loop or branch, all its values. Empty if unknown."""
    binding = find_last_binding(scope, name.id, name)
    if isinstance(binding, ast.Assign):
        return [binding.value]
    if scope.body.is_parameter(name.id):
        return []
    stores = [scope.body.get_statement(use) for use in scope.body.find_stores(name.id)]
    values = [statement.value for statement in stores if isinstance(statement, ast.Assign)]
    return values if len(values) == len(stores) else []


def _is_factory_or_constant(scope: Scope, node: ast.expr) -> bool:
    return get_operator_name(scope, node) in _FACTORY_OPERATORS or not scope.infer_value(node).input_dependent


def is_computed_from_sizes(scope: Scope, node: ast.expr) -> bool:
    """Return whether `node` depends only on sizes and constants, as a coordinate grid does."""
    return _is_computed_from(scope, node, lambda part: _is_factory_or_constant(scope, part))


def is_count(scope: Scope, node: ast.expr) -> bool:
    """Return whether `node` is computed from masks, indices, sizes and rounded floats, so is small, unlike a hash."""

    def is_source(part: ast.expr) -> bool:
        is_small = get_operator_name(scope, part) in _INDEX_OPERATORS or scope.infer_value(part).dtype in _COUNT_DTYPES
        return is_small or _is_factory_or_constant(scope, part)

    return _is_computed_from(scope, node, is_source)
