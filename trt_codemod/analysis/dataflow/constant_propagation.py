"""Constant propagation through local variables, attributes of `self`, parameter defaults and module constants.

A caller may override a default, so a result can justify a finding, but a fix must be correct for any value.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from trt_codemod.analysis.dataflow.reaching_definitions import (
    find_attribute_definition,
    find_unique_definition,
    resolve_variable,
)
from trt_codemod.analysis.syntax import queries

if TYPE_CHECKING:
    from trt_codemod.analysis.index.module_summary import Function
    from trt_codemod.analysis.scope import Scope

ARITHMETIC_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_BINARY_OPERATORS: dict[type, Callable[..., Any]] = ARITHMETIC_OPERATORS | {ast.Pow: math.pow}
_FLOAT16_MAX = 65504
_FLOAT16_UNDERFLOW = 2.0**-25
_FLOAT32_LIMITS = {"max": 3.4e38, "min": -3.4e38, "tiny": 1.2e-38, "smallest_normal": 1.2e-38}
_MAX_DEPTH = 8


def resolve_default_literal(scope: Scope, node: ast.expr) -> ast.Constant | None:
    """Return the literal that `node` evaluates to by default. For `min(...)`, return its smallest int literal."""
    node = resolve_variable(scope, node)
    if isinstance(node, ast.Call) and queries.get_dotted_name(node.func) == "min":
        literals = (resolve_default_literal(scope, argument) for argument in node.args)
        bounds = [literal for literal in literals if literal and type(literal.value) is int]
        return min(bounds, key=lambda bound: queries.get_int_literal(bound) or 0, default=None)
    return resolve_literal(scope, *(find_attribute_definition(scope, node) or (scope.function, node)))


def resolve_literal(scope: Scope, function: Function, node: ast.expr | None) -> ast.Constant | None:
    """Return `node` if it is a literal, or the literal default or module constant that it names in `function`."""
    if isinstance(node, ast.Name):
        body = scope.facts.references.get_body(function)
        if body.find_stores(node.id):
            return None
        values = queries.get_defaults(function.node.args) if body.is_parameter(node.id) else function.module.constants
        node = values.get(node.id)
    return node if isinstance(node, ast.Constant) else None


def resolve_number(scope: Scope, node: ast.expr) -> float | None:
    """Return the number that `node` evaluates to by default, with its arithmetic folded."""
    return _evaluate_number(scope, scope.function, node, _MAX_DEPTH)


def overflows_float16(scope: Scope, node: ast.expr) -> bool:
    number = resolve_number(scope, node)
    return number is not None and _FLOAT16_MAX < abs(number) < math.inf


def underflows_float16(scope: Scope, node: ast.expr) -> bool:
    number = resolve_number(scope, node)
    return number is not None and 0 < number <= _FLOAT16_UNDERFLOW


def _evaluate_number(scope: Scope, function: Function, node: ast.expr, max_depth: int) -> float | None:
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, (int, float)) and not isinstance(node.value, bool) else None
    if max_depth == 0:
        return None
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        operand = _evaluate_number(scope, function, node.operand, max_depth - 1)
        return None if operand is None else -operand
    if isinstance(node, ast.BinOp) and type(node.op) in _BINARY_OPERATORS:
        left = _evaluate_number(scope, function, node.left, max_depth - 1)
        right = None if left is None else _evaluate_number(scope, function, node.right, max_depth - 1)
        try:
            result: float | None = None if right is None else _BINARY_OPERATORS[type(node.op)](left, right)
        except (ArithmeticError, ValueError):
            return None
        is_int = isinstance(left, int) and isinstance(right, int) and isinstance(node.op, ast.Pow) and right >= 0
        return int(result) if result is not None and is_int else result
    if isinstance(node, ast.Call) and queries.get_dotted_name(node.func) == "float" and len(node.args) == 1:
        operand = _evaluate_number(scope, function, node.args[0], max_depth - 1)
        return None if operand is None else float(operand)
    if isinstance(node, ast.Attribute) and queries.get_called_name(node.value) == "finfo":
        names = set(map(queries.get_dotted_name, queries.walk_nodes(node.value)))
        return _FLOAT32_LIMITS.get(node.attr) if names & {"torch.float", "torch.float32"} else None
    if isinstance(node, (ast.Name, ast.Attribute)) and (definition := find_unique_definition(scope, function, node)):
        return _evaluate_number(scope, *definition, max_depth - 1)
    return None
