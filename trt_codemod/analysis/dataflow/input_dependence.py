"""Determines whether an operator has to run inside the engine, or an exporter can constant-fold it."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from trt_codemod.analysis.dataflow.reaching_definitions import resolve_variable
from trt_codemod.analysis.syntax import queries

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

DependenceKind = Literal["data", "sizes", "weights", "constants"]

_METADATA_ATTRIBUTES = frozenset({"shape", "size", "dim", "ndim", "numel", "device", "dtype", "new_zeros", "new_ones"})
_SHAPE_ONLY_FUNCTIONS = frozenset({"len", "zeros_like", "ones_like"})


def classify_dependence(scope: Scope, operands: Iterable[ast.expr]) -> DependenceKind:
    """Return the least constant kind of value on which the tensors among `operands` depend."""
    tensors = [node for node in operands if not scope.infer_value(node).is_scalar]
    input_dependent = [node for node in tensors if scope.infer_value(node).input_dependent]
    if any(_reads_data(scope, node, set()) for node in input_dependent):
        return "data"
    if input_dependent:
        return "sizes"
    values = map(scope.infer_value, tensors)
    is_state = (root.origin == "state" for value in values if value.is_tensor for root in value.roots)
    return "weights" if any(is_state) else "constants"


def _reads_data(scope: Scope, node: ast.AST, visited: set[ast.AST]) -> bool:
    """A variable that is mutated in place, or that has no unique definition, counts as data."""
    reads_shape = queries.get_called_name(node) in _SHAPE_ONLY_FUNCTIONS
    if node in visited or reads_shape or getattr(node, "attr", "") in _METADATA_ATTRIBUTES:
        return False
    visited.add(node)
    value = scope.infer_value(node)
    if isinstance(node, (ast.Name, ast.Attribute)) and value.is_scalar:
        return False
    if not isinstance(node, ast.Name):
        return any(_reads_data(scope, child, visited) for child in queries.list_children(node))
    if not value.input_dependent:
        return False
    definition = resolve_variable(scope, node)
    return isinstance(definition, ast.Name) or _is_mutated(scope, node.id) or _reads_data(scope, definition, visited)


def _is_mutated(scope: Scope, name: str) -> bool:
    parents = (scope.body.parents[use] for use in scope.body.find_names(name))
    return any(type(getattr(p, "ctx", None)) is ast.Store or getattr(p, "attr", "").endswith("_") for p in parents)


def is_python_condition(scope: Scope, node: ast.AST) -> bool:
    """Return whether `node` only feeds a Python condition, which another rule reports or the exporter drops."""
    return scope.body.is_validation_only(node) or any(
        (isinstance(parent, (ast.If, ast.IfExp, ast.While)) and child is parent.test)
        or isinstance(parent, ast.BoolOp)
        or isinstance(getattr(parent, "op", None), ast.Not)
        or queries.get_called_name(parent) in ("bool", "item", "tolist", "_check", "_check_with")
        for parent, child in scope.body.iterate_ancestors(node)
    )
