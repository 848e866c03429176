"""Syntactic tests for non-tensor values. They let a rule skip type inference for a function."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api

if TYPE_CHECKING:
    from trt_codemod.analysis.syntax.function_body import Body

_NON_NUMERIC_ATTRIBUTES = frozenset({"dtype", "device"})
_METADATA_ATTRIBUTES = _NON_NUMERIC_ATTRIBUTES | {"shape", "ndim"}
_QUERIES = frozenset({"len", "size", "dim", "numel", "isinstance", "hasattr", "startswith", "endswith"}) | (
    torch_api.BOOL_QUERIES - {"equal", "allclose"}
)
_MAX_VARIABLE_DEPTH = 3


def is_python_value(body: Body, node: ast.AST, depth: int = 0) -> bool:
    """Return whether `node` is not a tensor, and is not computed from the values of one. False if unknown."""
    if isinstance(node, ast.Attribute):
        return node.attr in _METADATA_ATTRIBUTES
    if isinstance(node, ast.Call):
        return queries.get_called_name(node) in _QUERIES
    if isinstance(node, ast.Subscript):
        return is_python_value(body, node.value, depth)
    if isinstance(node, ast.Name):
        return depth < _MAX_VARIABLE_DEPTH and _is_python_variable(body, node.id, depth + 1)
    if isinstance(node, (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Tuple)):
        return all(is_python_value(body, part, depth) for part in queries.list_children(node))
    return isinstance(node, ast.Constant)


def is_non_numeric_comparison(node: ast.Compare) -> bool:
    """Return whether one operand is a string, a dtype or a device, so that the other is not a tensor."""
    sides = (node.left, *node.comparators)
    return any(
        isinstance(side.value, str)
        if isinstance(side, ast.Constant)
        else getattr(side, "attr", "") in _NON_NUMERIC_ATTRIBUTES
        for side in sides
    )


def _is_python_variable(body: Body, name: str, depth: int) -> bool:
    stores = body.find_stores(name)
    if len(stores) != 1 or body.is_parameter(name) or name in body.outer_names | body.captured_names:
        return False
    statement = body.get_statement(stores[0])
    if not isinstance(statement, ast.Assign):
        return False
    parent = body.parents[stores[0]]
    return (parent is statement or parent in statement.targets) and is_python_value(body, statement.value, depth)
