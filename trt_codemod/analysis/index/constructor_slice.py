"""Finds what a model receives from the code that constructs it, such as a backbone that a factory passes in.

It computes a flow-insensitive backward slice from the constructor's arguments. A loss that the same factory builds is
outside that slice.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from trt_codemod.analysis.index.class_hierarchy import Project
from trt_codemod.analysis.index.module_summary import Class, Function, Module, parse_source
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.name_usage import RECEIVER_NAMES, NameUsage

_INSERTION_PREFIXES = ("add", "append", "extend", "insert", "register_", "set", "update")
"""Name prefixes of the methods that store their arguments in a container or a module."""


class Namespace(NamedTuple):
    module: Module
    function: Function | None = None
    """None for the module's top-level code."""


class ConstructorSlice:
    def __init__(self, project: Project, model: Class) -> None:
        self.names: set[tuple[Namespace, str]] = set()
        """The dotted names that the slice reads."""
        self.namespaces: dict[Namespace, list[ast.AST]] = {}
        """The namespaces that the slice searched, with their nodes."""
        self._project = project
        self._visited: set[object] = set()
        for namespace, call in self._find_calls(model):
            self._add_expressions(namespace, [call])
            for node in self._get_nodes(namespace):
                value = node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None
                if value and call in queries.walk_nodes(value):
                    for variable in filter(None, map(_get_variable, queries.list_targets(node))):
                        self._add_mutations(namespace, variable)

    def _get_nodes(self, namespace: Namespace) -> list[ast.AST]:
        if namespace not in self.namespaces:
            module, function = namespace
            nodes: list[ast.AST] = [*(function.node if function else parse_source(module.text)).body]
            for node in nodes:
                nodes += () if isinstance(node, queries.DEFINITIONS) else queries.list_children(node)
            self.namespaces[namespace] = nodes
        return self.namespaces[namespace]

    def _find_calls(self, target: Class | Function) -> Iterator[tuple[Namespace, ast.Call]]:
        """Yield the calls of `target`, and those that take it as an argument, as `partial` does."""
        project, aliases = self._project, self._project.find_aliases(target.name)
        paths = sorted({target.module.path, *project.find_referencing_files(target)})
        for module in filter(None, map(project.sources.get_module, paths)):
            readers = dict.fromkeys(function for alias in aliases for function in module.readers.get(alias, ()))
            for function in [*readers, *[None] * (not module.top_level_identifiers.isdisjoint(aliases))]:
                for node in self._get_nodes(namespace := Namespace(module, function)):
                    operands = [node.func, *queries.list_arguments(node)] if isinstance(node, ast.Call) else []
                    if isinstance(node, ast.Call) and any(
                        name.rpartition(".")[2] in aliases and project.may_refer_to(module, name, function, target)
                        for name in filter(None, map(queries.get_dotted_name, operands))
                    ):
                        yield namespace, node

    def _mark_key_visited(self, *key: object) -> bool:
        is_new = key not in self._visited
        self._visited.add(key)
        return is_new

    def _add_expressions(self, namespace: Namespace, expressions: Iterable[ast.AST]) -> None:
        for name in NameUsage(expressions).read:
            self.names.add((namespace, name))
            self._add_variable(namespace, _get_variable_name(name))

    def _add_variable(self, namespace: Namespace, variable: str) -> None:
        if not self._mark_key_visited("variable", namespace, variable):
            return
        for node in self._get_nodes(namespace):
            if (value := _get_assigned_value(node)) is None:
                continue
            for target in queries.list_targets(node):
                for index, element in enumerate(elements := getattr(target, "elts", [target])):
                    if _get_variable(element) != variable:
                        continue
                    if isinstance(node, ast.Assign) and element is not target:
                        self._add_tuple_element(namespace, value, index, len(elements))
                    else:
                        self._add_expressions(namespace, [value])
        self._add_mutations(namespace, variable)
        if (function := namespace.function) is None:
            return
        if variable in (parameter.arg for parameter in queries.list_parameters(function.node.args)):
            self._add_parameter(function, variable)
        elif "." in variable and function.owner is not None:
            for setter in function.owner.setters.get(variable.partition(".")[2], ()):
                self._add_variable(Namespace(setter.module, setter), variable)
        elif function.outer is not None:
            self._add_variable(Namespace(function.module, function.outer), variable)

    def _add_mutations(self, namespace: Namespace, variable: str) -> None:
        """Add the values in `variable.attribute = value`, `variable[key] = value` and `variable.append(value)`."""
        for node in self._get_nodes(namespace):
            if isinstance(node, ast.Assign) and any(_is_member_of(target, variable) for target in node.targets):
                self._add_expressions(namespace, [node.value])
            elif isinstance(node, ast.Call) and _is_member_of(node.func, variable):
                is_insertion = queries.get_called_name(node).startswith(_INSERTION_PREFIXES)
                self._add_expressions(namespace, queries.list_arguments(node) if is_insertion else ())

    def _add_tuple_element(self, namespace: Namespace, value: ast.expr, index: int, length: int) -> None:
        """Add one element of `value`, so that `model, criterion = build()` does not add the criterion."""
        name = queries.get_dotted_name(value.func) if isinstance(value, ast.Call) else None
        callee = self._project.resolve_name(namespace.module, name, namespace.function) if name else None
        if isinstance(value, ast.Tuple) and len(value.elts) == length:
            self._add_expressions(namespace, [value.elts[index]])
        elif not isinstance(callee, Function):
            self._add_expressions(namespace, [value])
        elif self._mark_key_visited("element", callee, index):
            for node in self._get_nodes(callee_namespace := Namespace(callee.module, callee)):
                if isinstance(node, ast.Return) and node.value is not None:
                    self._add_tuple_element(callee_namespace, node.value, index, length)

    def _add_parameter(self, function: Function, parameter: str) -> None:
        """Add the parameter's default, and the argument that each caller passes for it."""
        signature = function.node.args
        if (default := queries.get_defaults(signature).get(parameter)) is not None:
            self._add_expressions(Namespace(function.module, function), [default])
        positional = [argument.arg for argument in (*signature.posonlyargs, *signature.args)][function.is_method :]
        target = function.owner if function.owner and function.name == "__init__" else function
        for namespace, call in self._find_calls(target):
            is_direct = queries.get_called_name(call) == target.name and parameter in positional
            if is_direct and (bound := queries.bind_arguments(call, *positional)) is not None:
                self._add_expressions(namespace, [bound[parameter]] if parameter in bound else [])
            else:
                others = (node for node in queries.list_arguments(call) if queries.get_dotted_name(node) != target.name)
                self._add_expressions(namespace, others)


def _get_assigned_value(node: ast.AST) -> ast.expr | None:
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.NamedExpr):
        return node.value
    return getattr(node, "iter", None) or getattr(node, "context_expr", None)


def _get_variable_name(dotted_name: str) -> str:
    """Return the first component of `dotted_name`. An attribute of `self` is a variable of its own."""
    parts = dotted_name.split(".")
    return ".".join(parts[: 2 if parts[0] in RECEIVER_NAMES else 1])


def _get_variable(target: ast.expr) -> str | None:
    """Return the variable that an assignment to `target` rebinds."""
    name = queries.get_dotted_name(target)
    return name if name and name == _get_variable_name(name) else None


def _is_member_of(node: ast.expr, variable: str) -> bool:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
        if queries.get_dotted_name(node) == variable:
            return True
    return False
