"""Queries on calls of tensor operators, which may be methods or PyTorch functions."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope


def find_consuming_call(scope: Scope, node: ast.expr) -> ast.Call | None:
    """Return the call that has `node` as its receiver, or as the first argument of a PyTorch function."""
    parent = scope.body.parents[node]
    if isinstance(parent, ast.Attribute):
        call = scope.body.parents[parent]
        return call if isinstance(call, ast.Call) and call.func is parent else None
    if isinstance(parent, ast.Call) and parent.args[:1] == [node] and get_first_operand(scope, parent) is node:
        return parent
    return None


def get_operator_name(scope: Scope, call: ast.AST) -> str:
    """Return the name of the method or PyTorch function that `call` calls, regardless of import aliases."""
    if not isinstance(call, ast.Call):
        return ""
    if isinstance(call.func, ast.Attribute):
        return call.func.attr
    name = scope.get_qualified_name(call.func)
    return name.rpartition(".")[2] if name.startswith("torch.") else ""


def get_first_operand(scope: Scope, call: ast.Call) -> ast.expr | None:
    """Return the receiver of a method, or the first argument of a PyTorch function."""
    if scope.get_qualified_name(call.func).startswith("torch."):
        return call.args[0] if call.args else None
    return call.func.value if isinstance(call.func, ast.Attribute) else None


def list_int_arguments(call: ast.Call, skip: int = 0) -> list[ast.expr] | None:
    """Return the ints after the first `skip` arguments, passed individually or as one literal sequence."""
    items = [*call.args[skip:], *(keyword.value for keyword in call.keywords if keyword.arg != "input")]
    if len(items) == 1 and isinstance(items[0], (ast.Tuple, ast.List)):
        items = items[0].elts
    unpacked = any(isinstance(item, ast.Starred) for item in items) or any(k.arg is None for k in call.keywords)
    return None if unpacked else items
