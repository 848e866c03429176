"""Converts the lines that a tracer recorded into the lines on which `--only-executed` keeps a finding."""

import ast
from collections.abc import Collection

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def compute_executed_lines(tree: ast.Module, traced_lines: Collection[int]) -> frozenset[int]:
    """The first line of each statement and expression that ran, and the signature of each function that was called.

    Importing a module runs every `def` and `class` in it, which says nothing about the model. So a signature counts
    only if its function's body ran, and the body of a class only if one of its methods did.
    """
    traced_set = set(traced_lines)
    executed_lines: set[int] = set()

    def was_executed(node: ast.stmt | ast.expr) -> bool:
        return not traced_set.isdisjoint(range(node.lineno, (node.end_lineno or node.lineno) + 1))

    def was_called(node: ast.AST) -> bool:
        return isinstance(node, _FUNCTIONS) and any(map(was_executed, node.body))

    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, _FUNCTIONS):
            if not was_called(node):
                continue
            executed_lines.update(range(node.lineno, node.body[0].lineno))
        elif isinstance(node, ast.ClassDef) and not any(map(was_called, ast.walk(node))):
            continue
        elif isinstance(node, ast.stmt | ast.expr):
            if not was_executed(node):
                continue
            executed_lines.add(node.lineno)
        pending += ast.iter_child_nodes(node)
    return frozenset(executed_lines)
