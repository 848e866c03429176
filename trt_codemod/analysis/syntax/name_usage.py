"""Collects the names that a block of code uses, in one traversal. It runs once on every file of a project."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any

from trt_codemod.analysis.syntax import queries

UNNAMED = "?"
"""Represents a local variable, or an expression other than a name, at the start of a dotted name."""
RECEIVER_NAMES = ("self", "cls")

_WATCHED_CALLS: frozenset[str] = frozenset(
    """setattr __setattr__ delattr object patch update type add_module register_module set_submodule register_buffer
    register_parameter append extend insert pop clear remove register_forward_hook register_forward_pre_hook
    register_module_forward_hook register_module_forward_pre_hook njit jit vectorize guvectorize stencil cfunc
    flex_attention create_block_mask create_mask cond while_loop scan associative_scan vmap""".split()  # noqa: SIM905
)
_SCOPES = frozenset(queries.DEFINITIONS)


class NameUsage:
    """Nested definitions are listed but not traversed."""

    def __init__(self, nodes: Iterable[ast.AST]) -> None:
        self.read: set[str] = set()
        """Dotted names that are read, except in training-only branches."""
        self.read_in_training: set[str] = set()
        self.bound: set[str] = set()
        self.declared_global: set[str] = set()
        self.strings: set[str] = set()
        """Strings that could name a private function."""
        self.stores: list[ast.Attribute | ast.Subscript] = []
        """Attributes and items that are assigned or deleted."""
        self.attribute_assignments: list[ast.Assign | ast.AnnAssign] = []
        self.watched_calls: list[ast.Call] = []
        """Calls that may change an object's attributes, or pass a function to a compiler."""
        self.imports: list[ast.Import | ast.ImportFrom] = []
        self.definitions: list[queries.FunctionNode | ast.ClassDef] = []
        self.node_count = 0
        """Unlike the number of lines, it does not depend on the formatting."""
        self._training_only: list[ast.AST] = []
        self._visit_nodes(list(nodes), self.read)
        while self._training_only:
            pending, self._training_only = self._training_only, []
            self._visit_nodes(pending, self.read_in_training)
        self.definitions.sort(key=lambda node: node.lineno)

    def _visit_nodes(self, pending: list[Any], read: set[str]) -> None:
        # The branches are ordered by the frequency of the node types.
        name, attribute, constant, call, load = ast.Name, ast.Attribute, ast.Constant, ast.Call, ast.Load
        add, push, children = read.add, pending.append, queries.list_children
        for node in pending:
            kind = type(node)
            if kind is name:
                (add if type(node.ctx) is load else self.bound.add)(node.id)
            elif kind is constant:
                if type(node.value) is str and node.value[:1] == "_":
                    self.strings.add(node.value)
            elif kind is attribute:
                if type(node.ctx) is not load:
                    self.stores.append(node)
                    push(node.value)
                    continue
                dotted, inner = node.attr, node.value
                while type(inner) is attribute:
                    dotted, inner = f"{inner.attr}.{dotted}", inner.value
                if type(inner) is name:
                    add(f"{inner.id}.{dotted}")
                elif type(inner) is call and getattr(inner.func, "id", "") == "super":
                    add(f"self.{dotted}")
                else:
                    add(f"{UNNAMED}.{dotted}")
                    push(inner)
            elif kind is call:
                function = node.func
                push(function)
                pending += node.args
                for keyword in node.keywords:
                    push(keyword.value)
                if (function.attr if type(function) is attribute else getattr(function, "id", "")) in _WATCHED_CALLS:
                    self.watched_calls.append(node)
            elif kind is ast.Assign:
                pending += node.targets
                push(node.value)
                if type(node.targets[0]) is not name or len(node.targets) > 1:
                    self.attribute_assignments.append(node)
            elif kind is ast.BinOp:
                pending += (node.left, node.right)
            elif kind is ast.Tuple or kind is ast.List:
                pending += node.elts
            elif kind is ast.If or kind is ast.IfExp:
                push(node.test)
                for outcome, branch in ((True, node.body), (False, node.orelse)):
                    queue = self._training_only if queries.implies_training(node.test, outcome) else pending
                    queue += branch if kind is ast.If else [branch]
            elif kind in _SCOPES:
                self.definitions.append(node)
                pending += node.decorator_list
            else:
                self._visit_uncommon_node(node)
                pending += children(node)
        self.node_count += len(pending)

    def _visit_uncommon_node(self, node: ast.AST) -> None:
        if type(node) is ast.Subscript:
            if type(node.ctx) is not ast.Load:
                self.stores.append(node)
        elif type(node) is ast.arg:  # of a lambda
            self.bound.add(node.arg)
        elif type(node) is ast.AnnAssign:
            self.attribute_assignments.append(node)
        elif type(node) is ast.Global:
            self.declared_global.update(node.names)
        elif type(node) is ast.Import or type(node) is ast.ImportFrom:
            self.imports.append(node)


def anonymise_locals(names: Iterable[str], local_names: set[str]) -> set[str]:
    """Drop local variables and attach their attributes to `UNNAMED`, so that renaming a local has no effect."""
    result = set()
    for name in names:
        first, dot, attributes = name.partition(".")
        if first not in local_names:
            result.add(name)
        elif dot:
            result.add(name if first in RECEIVER_NAMES else f"{UNNAMED}.{attributes}")
    return result
