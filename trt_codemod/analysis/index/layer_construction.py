"""Finds the functions that reference a layer class, and the expressions that evaluate to it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from trt_codemod.analysis.index.module_summary import Class, Function, Module, is_entry_name
from trt_codemod.analysis.syntax import queries

if TYPE_CHECKING:
    from trt_codemod.analysis.inference.abstract_value import Ref
    from trt_codemod.analysis.scope import Scope

_TYPE_TESTS = ("isinstance", "issubclass")


def find_referencing_functions(module: Module, layers: frozenset[str]) -> Iterator[Function]:
    """Yield the functions, except entry points, that read one of `layers` or an alias of one."""
    readers = {function for name in _collect_layer_aliases(module, layers) for function in module.readers.get(name, ())}
    return (function for function in module.functions if function in readers and not is_entry_name(function.name))


def _collect_layer_aliases(module: Module, layers: frozenset[str]) -> set[str]:
    """Return `layers` with their aliases, their subclasses and the containers that hold them in `module`."""
    names = {*layers, *(name for layer in layers for name in module.aliases.get(layer, ()))}
    names |= {name for name, source in module.imports.items() if any(layer in source.name for layer in layers)}
    for name, parts in (*((cls.name, cls.bases) for cls in module.classes), *module.assignment_reads.items()):
        if any(part.rpartition(".")[2] in names for part in parts):
            names.add(name)
    return names


class LayerClasses:
    """Tracks some classes through the variables and arguments of one function, such as `norm_layer=`."""

    def __init__(
        self, scope: Scope, layers: frozenset[str], is_layer_class: Callable[[Scope, Ref | None], bool]
    ) -> None:
        """Only possible aliases of `layers` are resolved, as resolution may read other files."""
        self._scope = scope
        self._names = _collect_layer_aliases(scope.function.module, layers)
        self._is_layer_class = is_layer_class
        self._defaults = queries.get_defaults(scope.function.node.args)
        self._name_results: dict[tuple[str, bool], bool] = {}

    def find_references(self) -> Iterator[tuple[ast.expr, ast.AST | None]]:
        """Yield each reference to such a class, except in a type test, in source order and with its parent."""
        defaults = [value for value in self._defaults.values() if self.may_contain_class(value, global_scope=True)]
        yield from ((node, None) for node in sorted(defaults, key=_get_position))
        body = self._scope.body
        references = [node for name in self._names for node in (*body.find_attributes(name), *body.find_names(name))]
        for node in sorted(references, key=_get_position):
            is_local = isinstance(node, ast.Name) and node.id in body.local_names
            if not is_local and self.may_contain_class(node) and not self._is_in_type_test(node):
                yield node, body.parents[node]

    def is_construction(self, call: ast.Call) -> bool:
        """Return whether `call` constructs such a layer, or a first-party model that receives the class."""
        if self.may_contain_class(call.func):
            return True
        if not any(map(self.may_contain_class, queries.list_arguments(call))):
            return False
        callee = self._resolve_name(queries.get_dotted_name(call.func))
        return isinstance(callee, Class) and self._scope.facts.project.is_model(callee)

    def may_contain_class(self, node: ast.expr, global_scope: bool = False) -> bool:
        """Return whether `node` may be such a class, a `partial` of one, or a container of them.

        With `global_scope`, the names in `node` do not refer to local variables.
        """
        parts: list[ast.expr] = []
        if isinstance(node, (ast.Name, ast.Attribute)):
            return self._may_name_contain_class(queries.get_dotted_name(node) or "", global_scope)
        if isinstance(node, (ast.BoolOp, ast.Dict)):
            parts = node.values
        elif isinstance(node, (ast.Tuple, ast.List)):
            parts = node.elts
        elif isinstance(node, ast.IfExp):
            parts = [node.body, node.orelse]
        elif isinstance(node, ast.Subscript):
            parts = [node.value]
        elif isinstance(node, ast.Lambda) and global_scope:
            parts = [part.func for part in queries.walk_nodes(node.body) if isinstance(part, ast.Call)]
        elif isinstance(node, ast.Call) and queries.get_called_name(node) in ("partial", "dict", "get", "pop"):
            parts = [getattr(node.func, "value", node.func), *queries.list_arguments(node)]
        return any(self.may_contain_class(part, global_scope) for part in parts)

    def _may_name_contain_class(self, name: str, global_scope: bool) -> bool:
        key = (name, global_scope)
        if key not in self._name_results:
            self._name_results[key] = False  # terminates cyclic lookups
            self._name_results[key] = bool(name) and self._evaluate_name(name, global_scope)
        return self._name_results[key]

    def _evaluate_name(self, name: str, global_scope: bool) -> bool:
        function = self._scope.function
        first, _, attribute = name.partition(".")
        if not global_scope and first in (body := self._scope.body).local_names:
            if attribute:
                value = function.owner.constants.get(attribute) if function.owner and first in ("self", "cls") else None
                return value is not None and self.may_contain_class(value, global_scope=True)
            assigned = (getattr(body.parents[store], "value", None) for store in body.find_stores(name))
            is_default = name in self._defaults and self.may_contain_class(self._defaults[name], global_scope=True)
            return is_default or any(self.may_contain_class(value) for value in assigned if value is not None)
        if name.rpartition(".")[2] not in self._names:
            return False
        if attribute or name not in function.module.constants:
            return self._is_layer_class(self._scope, self._resolve_name(name))
        values = function.module.find_assigned_values(name)
        return any(self.may_contain_class(value, global_scope=True) for value in values)

    def _resolve_name(self, name: str | None) -> Ref | None:
        function = self._scope.function
        return self._scope.facts.project.resolve_name(function.module, name, function) if name else None

    def _is_in_type_test(self, node: ast.expr) -> bool:
        for parent, _ in self._scope.body.iterate_ancestors(node):
            if not isinstance(parent, (ast.Tuple, ast.List, ast.Set, ast.BinOp)):
                is_member = isinstance(parent, ast.Attribute) and parent.attr != "get"
                is_test = (
                    isinstance(parent, (ast.Compare, ast.pattern)) or queries.get_called_name(parent) in _TYPE_TESTS
                )
                return is_member or is_test
        return False


def _get_position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)
