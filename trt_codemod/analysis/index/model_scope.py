"""The functions that are reachable from the classes of the `models` setting.

This is rapid type analysis over the summaries. A class is reachable once reachable code names it, and one of its
methods once reachable code reads an attribute of that name. An ambiguous name reaches all of its definitions.
"""

from __future__ import annotations

import ast
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from trt_codemod.analysis.index.constructor_slice import ConstructorSlice, Namespace
from trt_codemod.analysis.index.module_index import ModuleIndex
from trt_codemod.analysis.index.module_summary import Class, Function, Import, Module, parse_source
from trt_codemod.analysis.index.reachability import Reachability
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.name_usage import RECEIVER_NAMES, UNNAMED, NameUsage

_DYNAMIC_LOOKUPS = ("globals", "eval")
_REGISTRY_SUFFIXES = ("dict", "registry")


class ModelScope:
    """Identifies a function by path and qualified name, so that it stays valid for a rewritten text."""

    def __init__(self, reachability: Reachability, index: ModuleIndex, models: Iterable[Class]) -> None:
        self._keys: set[tuple[Path, str]] = set()
        self._unvisited_keys = map(_get_key, _Traversal(reachability, index).iterate_functions(list(models)))

    def __contains__(self, function: Function) -> bool:
        """Traverses only as far as the answer needs, which in a large project is much less than all of it."""
        key = _get_key(function)
        while key not in self._keys and (next_key := next(self._unvisited_keys, None)):
            self._keys.add(next_key)
        return key in self._keys


def _get_key(function: Function) -> tuple[Path, str]:
    return function.module.path, f"{_get_key(function.outer)[1]}.{function!r}" if function.outer else repr(function)


class _Traversal:
    def __init__(self, reachability: Reachability, index: ModuleIndex) -> None:
        self._reachability = reachability
        self._project = reachability.project
        self._index = index
        self._definitions: set[Function | Class] = set()
        self._pending: deque[Function | Class] = deque()
        self._factories: set[Function] = set()
        """The functions that construct a model. Only the slice of the constructor's arguments is followed."""
        self._visited_names: set[tuple[Namespace, str]] = set()
        self._attributes: set[str] = set()
        self._index_top_level_uses = cache(_index_top_level_uses)
        self._unread_methods: dict[str, list[Function]] = defaultdict(list)

    def _add_model(self, model: Class) -> None:
        self._add_definition(model)
        for name in {name for ancestor in self._project.iterate_ancestors(model) for name in ancestor.methods}:
            if (method := self._project.find_method(model, name)) and self._reachability.is_entry(method):
                self._add_definition(method)
                # Only an annotation may name the class of an object that the model's caller passes in.
                annotations = filter(None, (item.annotation for item in queries.list_parameters(method.node.args)))
                self._add_names(Namespace(method.module), NameUsage(annotations).read)
        for method in model.methods.values():
            if "classmethod" in method.decorators:
                self._add_definition(method)
        constructor_slice = ConstructorSlice(self._project, model)
        self._factories.update(function for _, function in constructor_slice.namespaces if function)
        for namespace, name in constructor_slice.names:
            self._add_names(namespace, [name])
            first, _, attribute = name.partition(".")
            if first in RECEIVER_NAMES and namespace.function and namespace.function.owner:
                self._add_definition(self._project.find_method(namespace.function.owner, attribute))

    def iterate_functions(self, models: list[Class]) -> Iterator[Function]:
        """Yield the reachable functions in breadth-first order."""
        for model in models:
            self._add_model(model)
        yield from self._factories
        while self._pending:
            definition = self._pending.popleft()
            if isinstance(definition, Class):
                self._visit_class(definition)
            else:
                self._visit_function(definition)
                yield definition

    def _add_definition(self, definition: Function | Class | None) -> None:
        if definition is not None and definition not in self._definitions:
            self._definitions.add(definition)
            self._pending.append(definition)

    def _visit_class(self, cls: Class) -> None:
        self._add_definition(self._project.find_method(cls, "forward"))
        for ancestor in self._project.iterate_ancestors(cls):
            namespace = Namespace(ancestor.module, ancestor.parent)
            self._add_names(namespace, NameUsage(ancestor.constants.values()).read)
            for base in ancestor.bases:
                if not isinstance(self._project.resolve_name(ancestor.module, base, ancestor.parent), Class):
                    self._add_names(namespace, [base])  # such as a base that a condition selects
            for name, method in ancestor.methods.items():
                if name in self._attributes or name.endswith("__") or "torch.jit.export" in method.decorators:
                    self._add_definition(method)
                else:
                    self._unread_methods[name].append(method)

    def _visit_function(self, function: Function) -> None:
        self._add_names(Namespace(function.module, function), function.reads)
        for nested in function.nested.values():
            self._add_definition(nested)
        if any(name in function.reads for name in _DYNAMIC_LOOKUPS):
            self._add_module(function.module)

    def _add_module(self, module: Module) -> None:
        """Add every global of a module whose members are looked up by a computed name."""
        self._add_names(Namespace(module), (*module.definitions, *module.imports))
        for star_import in module.star_imports:
            if self._mark_name_visited(Namespace(module), star_import.name):
                self._add_import(module, star_import, [])

    def _mark_name_visited(self, namespace: Namespace, name: str) -> bool:
        is_new = (namespace, name) not in self._visited_names
        self._visited_names.add((namespace, name))
        return is_new

    def _add_names(self, namespace: Namespace, names: Iterable[str]) -> None:
        for name in names:
            first, *attributes = name.split(".")
            self._attributes.update(attributes)
            for attribute in attributes:
                for method in self._unread_methods.pop(attribute, ()):
                    self._add_definition(method)
            if first in (UNNAMED, *RECEIVER_NAMES):
                continue
            function = namespace.function
            while function is not None and first not in function.nested and first not in dict(function.imports):
                function = function.outer
            if not self._mark_name_visited(Namespace(namespace.module, function), name):
                continue
            if function is None:
                self._add_global(namespace.module, first, attributes)
                continue
            self._add_definition(function.nested.get(first))
            for source in (source for alias, source in function.imports if alias == first):
                self._add_import(namespace.module, source, attributes)

    def _add_global(self, module: Module, name: str, attributes: list[str]) -> None:
        self._add_definition(module.definitions.get(name))
        if name in module.constants:
            functions = (function for function in module.functions if function.owner is None)
            definitions: list[Function | Class] = [*functions, *module.classes]
            for definition in definitions:  # A later definition may shadow these, under a condition.
                if definition.name == name and definition.parent is None:
                    self._add_definition(definition)
            self._add_names(Namespace(module), module.assignment_reads.get(name, ()))
            if _is_registry(module, name) and self._mark_name_visited(Namespace(module), f"{name}[]"):
                self._add_registry_entries(module, name)
        for nested_class in (cls for cls in module.classes if cls.name in attributes and name in module.definitions):
            self._add_definition(nested_class)
        if name in module.imports:
            for source in (module.imports[name], *module.alternative_imports.get(name, ())):
                self._add_import(module, source, attributes)
        elif not module.has_binding(name):
            for star_import in module.star_imports:
                self._add_import(module, star_import, [name, *attributes])

    def _add_import(self, importer: Module, source: Import, attributes: list[str]) -> None:
        parts = [*(part for part in source.name.split(".") if part != "*"), *attributes]
        for module, members in self._index.find_imported_modules(importer, source.level, parts):
            if members:
                self._add_names(Namespace(module), [".".join(members)])
            elif module is not importer:
                self._add_module(module)

    def _add_registry_entries(self, module: Module, name: str) -> None:
        """Add what top-level code stores in the global `name`, by decorator, item assignment or method call."""
        for candidate in dict.fromkeys([module, *self._project.find_modules_with_key(name)]):
            is_shadowed = candidate is not module and name in candidate.constants
            if name in candidate.top_level_identifiers and not is_shadowed:
                self._add_names(Namespace(candidate), self._index_top_level_uses(candidate).get(name, ()))


def _index_top_level_uses(module: Module) -> dict[str, set[str]]:
    """Map each identifier to what the top-level statements that use it read, or define if it is in a decorator."""
    names_by_identifier: dict[str, set[str]] = defaultdict(set)
    for statement in queries.iterate_statements(parse_source(module.text).body):
        if isinstance(statement, queries.DEFINITIONS):
            reads, names = NameUsage(statement.decorator_list).read, {statement.name}
        elif isinstance(statement, ast.Expr | ast.Assign | ast.For):
            reads = names = NameUsage([statement]).read
        else:
            continue
        for identifier in {part for read in reads for part in read.split(".")}:
            names_by_identifier[identifier] |= names
    return names_by_identifier


def _is_registry(module: Module, name: str) -> bool:
    constructors = (read.lower() for read in module.assignment_reads.get(name, ()))
    return isinstance(module.constants[name], ast.Dict) or any(
        read.endswith(_REGISTRY_SUFFIXES) for read in constructors
    )
