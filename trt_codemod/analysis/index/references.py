"""The syntax trees of the functions that one file's analysis reads, and their references to other definitions."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from trt_codemod.analysis.index.module_summary import Class, Function, Module
from trt_codemod.analysis.index.reachability import Reachability
from trt_codemod.analysis.inference.summary_cache import Memo
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.function_body import Body
from trt_codemod.analysis.syntax.name_usage import RECEIVER_NAMES, UNNAMED


class CodeReference(NamedTuple):
    caller: Function
    node: ast.expr
    call: ast.Call | None
    """None if the function is used as a value and not called."""


class References:
    """Created for each analysed file, as it retains syntax trees."""

    def __init__(self, reachability: Reachability) -> None:
        self.project = reachability.project
        self.is_entry = reachability.is_entry
        self.is_reachable = reachability.is_reachable
        self.is_externally_compiled = reachability.is_externally_compiled
        self.bodies: dict[Function, Body] = {}
        self.memo = Memo(reachability.project.memo_entries)
        self._reachability = reachability
        self._constructions: dict[Class, list[CodeReference]] = {}

    def get_body(self, function: Function) -> Body:
        """Return the body of `function`, and record that the current query depends on it."""
        self.memo.dependencies.add(function)
        if function not in self.bodies:
            self.bodies[function] = function.body
        return self.bodies[function]

    def find_references(self, target: Function, include_unreachable: bool = True) -> Iterator[CodeReference]:
        """Yield the possible references to `target`, those in the defining file first.

        Other files contribute only functions that a forward pass reaches, unless `include_unreachable` is set.
        """
        for module in chain([target.module], self._reachability.find_referencing_modules(target)):
            yield from self._find_module_references(module, target, include_unreachable or module is target.module)

    def find_local_references(self, target: Function | Class) -> Iterator[CodeReference]:
        return self._find_module_references(target.module, target, include_unreachable=True)

    def find_constructions(self, cls: Class) -> list[CodeReference]:
        """Return the references to `cls` in the functions of the defining file."""
        if cls not in self._constructions:
            self._constructions[cls] = list(self.find_local_references(cls))
        return self._constructions[cls]

    def has_indirect_callers(self, function: Function) -> bool:
        """Return whether a file names `function` in a string or in top-level code, such as a dict or a lambda."""
        aliases = self.project.find_aliases(function.name)
        modules = chain([function.module], self._reachability.find_referencing_modules(function))
        return any(not module.top_level_identifiers.isdisjoint(aliases) for module in modules)

    def _find_module_references(
        self, module: Module, target: Function | Class, include_unreachable: bool
    ) -> Iterator[CodeReference]:
        for caller, name in self._reachability.find_referrers(target, module, training=True):
            if not (include_unreachable or self.is_reachable(caller)):
                continue
            body, identifier = self.get_body(caller), name.rpartition(".")[2]
            for node in body.find_attributes(identifier) if "." in name else body.find_names(identifier):
                if isinstance(node.ctx, ast.Load) and _matches_summary_name(node, name, body):
                    parent = body.parents[node]
                    is_called = isinstance(parent, ast.Call) and parent.func is node
                    yield CodeReference(caller, node, parent if isinstance(parent, ast.Call) and is_called else None)


def _matches_summary_name(node: ast.expr, name: str, body: Body) -> bool:
    """Return whether the summary records `node` as `name`."""
    if queries.get_dotted_name(node) == name:
        return True
    first, *attributes = name.split(".")
    for attribute in reversed(attributes):
        if not isinstance(node, ast.Attribute) or node.attr != attribute:
            return False
        node = node.value
    if queries.get_called_name(node) == "super":
        return first == "self"
    is_local = isinstance(node, ast.Name) and node.id in body.local_names and node.id not in RECEIVER_NAMES
    return first == UNNAMED and (is_local or not isinstance(node, (ast.Name, ast.Attribute)))
