"""Traces the origin of a Python number in model code: the sizes of the inputs, or the values of a tensor."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from trt_codemod.analysis.dataflow.input_dependence import classify_dependence
from trt_codemod.analysis.dataflow.reaching_definitions import find_bound_values
from trt_codemod.analysis.inference.abstract_value import PRESUMED
from trt_codemod.analysis.syntax import queries

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

_CASTS = ("builtins.int", "builtins.float", "builtins.bool")
_NUMERIC_MODULE_PREFIXES = ("builtins.", "math.", "numpy.")


def is_dynamic_size(scope: Scope, node: ast.expr) -> bool:
    """Return whether `node` is one or more numbers computed from dynamic sizes, and from no tensor's values."""
    leaves = list(_iterate_leaves(scope, node, set()))
    is_observed_dynamic = scope.infer_value(node).kind == "int" and bool(scope.infer_value(node).dynamic_dims)
    has_size = is_observed_dynamic or any(_is_size(scope, leaf) for leaf in leaves)
    return has_size and not any(_is_data_dependent(scope, leaf) for leaf in leaves)


def find_data_dependencies(scope: Scope, node: ast.expr) -> list[ast.expr]:
    """Return the data-dependent inputs of `node`: tensors, and calls that extract their values."""
    return [leaf for leaf in _iterate_leaves(scope, node, set()) if _is_data_dependent(scope, leaf)]


def iterate_scalar_dependencies(scope: Scope, node: ast.expr) -> Iterator[ast.expr]:
    """Yield `node`, and the arithmetic and local variables that it is computed from, stopping at tensors."""
    expressions, visited = [node], {node}
    for part in expressions:
        yield part
        if not (_is_tensor(scope, part) or get_extracted_tensor(scope, part)):
            new = [operand for operand in _list_scalar_operands(scope, part) or () if operand not in visited]
            expressions += new
            visited.update(new)


def get_extracted_tensor(scope: Scope, node: ast.AST) -> ast.expr | None:
    """Return the tensor whose values `node` converts to Python, as `t.item()`, `t.tolist()` and `int(t)` do."""
    if not isinstance(node, ast.Call):
        return None
    if isinstance(node.func, ast.Attribute) and node.func.attr in ("item", "tolist") and not node.args:
        tensor = node.func.value
        return tensor if scope.infer_value(tensor).kind in ("tensor", "unknown") else None
    if len(node.args) == 1 and scope.get_qualified_name(node.func) in _CASTS and _is_tensor(scope, node.args[0]):
        return node.args[0]
    return None


def _is_tensor(scope: Scope, node: ast.expr) -> bool:
    """An unannotated input may also be a number, but the result of a method such as `max` cannot."""
    value = scope.infer_value(node)
    return value.is_tensor and (value.confidence > PRESUMED or isinstance(node, (ast.Call, ast.Subscript)))


def _is_data_dependent(scope: Scope, leaf: ast.expr) -> bool:
    tensor = get_extracted_tensor(scope, leaf) or leaf
    return (tensor is not leaf or _is_tensor(scope, leaf)) and classify_dependence(scope, [tensor]) == "data"


def _is_size(scope: Scope, leaf: ast.expr) -> bool:
    value = scope.infer_value(leaf)
    if isinstance(leaf, ast.Name):  # a parameter
        return value.input_dependent and (value.element or value).kind == "int"
    name = leaf.attr if isinstance(leaf, ast.Attribute) else queries.get_called_name(leaf)
    if name == "len" and isinstance(leaf, ast.Call):
        return value.input_dependent and any(scope.infer_value(argument).is_tensor for argument in leaf.args)
    return value.input_dependent and name in ("shape", "size", "numel")


def _iterate_leaves(scope: Scope, node: ast.expr, visited: set[ast.expr]) -> Iterator[ast.expr]:
    """Follow arithmetic and local variables backwards, omitting sizes that were constant in a recipe's run."""
    if node in visited:
        return
    visited.add(node)
    if _is_tensor(scope, node) or get_extracted_tensor(scope, node):
        yield node
    elif scope.infer_value(node).dynamic_dims != () or not _is_tensor_free(scope, node):
        parts = _list_scalar_operands(scope, node)
        if parts is None:
            yield node
        for part in parts or ():
            yield from _iterate_leaves(scope, part, visited)


def _is_tensor_free(scope: Scope, node: ast.expr) -> bool:
    """A number extracted from a tensor is data-dependent, even if it was equal for all of a recipe's inputs."""
    parts = iterate_scalar_dependencies(scope, node)
    return not any(_is_tensor(scope, part) or get_extracted_tensor(scope, part) for part in parts)


def _list_scalar_operands(scope: Scope, node: ast.expr) -> list[ast.expr] | None:
    if isinstance(node, ast.Name):
        return find_bound_values(scope, node)
    if isinstance(node, ast.Subscript):
        return [node.value]
    if isinstance(node, ast.Call):
        callee = scope.get_qualified_name(node.func)
        return node.args if callee.startswith(_NUMERIC_MODULE_PREFIXES) and callee != "builtins.len" else None
    if isinstance(node, ast.IfExp):
        return [node.body, node.orelse]
    if isinstance(node, (ast.ListComp, ast.GeneratorExp)):
        return [node.elt]
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.Is, ast.IsNot)):
        return []
    if isinstance(node, (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Tuple, ast.List, ast.Starred)):
        return [child for child in queries.list_children(node) if isinstance(child, ast.expr)]
    return None
