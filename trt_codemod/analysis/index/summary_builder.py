"""Builds a file's summary from its syntax tree."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from pathlib import Path

from trt_codemod.analysis.index.module_summary import Class, Function, Module, list_import_bindings, parse_source
from trt_codemod.analysis.index.mutations import find_compiler_arguments, record_mutations
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.name_usage import UNNAMED, NameUsage, anonymise_locals
from trt_codemod.analysis.syntax.queries import FunctionNode

HelperPredicate = Callable[[str, str], object]
"""Takes a function's name and docstring, and returns whether a fix emitted it."""

_MAX_CONSTANT_NODES = 40
"""Configuration tables are large, and only their type matters."""


def summarise_module(path: Path, text: str, is_helper: HelperPredicate = lambda name, docstring: False) -> Module:
    """`text` has LF line endings. Raises what `ast.parse` raises."""
    module = Module(path, text)
    _SummaryBuilder(module, is_helper).add_module_body(parse_source(text).body)
    return module


class _SummaryBuilder:
    def __init__(self, module: Module, is_helper: HelperPredicate) -> None:
        self._module = module
        self._is_helper = is_helper

    def add_module_body(self, body: list[ast.stmt]) -> None:
        module = self._module
        for statement in queries.iterate_statements(body):
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                self._add_import(statement)
            elif isinstance(statement, queries.DEFINITIONS):
                earlier = module.definitions.get(statement.name)
                module.definitions[statement.name] = self._add_definition(statement, None, None)
                if earlier is not None and not any("overload" in name for name in getattr(earlier, "decorators", ())):
                    module.constants[statement.name] = None  # the definition in effect is known only at run time
            elif isinstance(statement, (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.For)):
                self._add_assignment(statement)
        self._add_top_level_code([statement for statement in body if not _is_fx_wrap_call(statement)])
        first = next((n for n, statement in enumerate(body) if _contains_definition(statement)), 0)
        module.first_definition_line = self._find_first_line(body[first]) if body else 1

    def _add_import(self, statement: ast.Import | ast.ImportFrom) -> None:
        module = self._module
        for name, source in list_import_bindings(statement):
            if name == "*":
                module.star_imports.append(source)
                module.imports_before_star.update(module.imports)
            elif module.imports.setdefault(name, source) != source:
                module.alternative_imports.setdefault(name, []).append(source)
            self._add_alias(source.name, name)

    def _add_alias(self, dotted: str, name: str) -> None:
        if (first := dotted.rpartition(".")[2]) != name:
            self._module.aliases.setdefault(first, []).append(name)

    def _add_assignment(self, statement: ast.Assign | ast.AnnAssign | ast.AugAssign | ast.For) -> None:
        module = self._module
        value = statement.iter if isinstance(statement, ast.For) else statement.value
        usage = NameUsage([value] if value else [])
        for target in queries.list_targets(statement):
            if not isinstance(target, ast.Name):
                module.constants.update(dict.fromkeys(queries.find_stored_names(target)))
                continue
            imported = module.imports.get(target.id)
            if imported and imported.name.startswith("torch.") and value and queries.is_constant(value, None):
                continue  # A fallback for a PyTorch that lacks this name. Any successful call uses the import.
            module.assignment_reads.setdefault(target.id, set()).update(usage.read)
            for dotted in _list_aliased_names(value):
                self._add_alias(dotted, target.id)
            if isinstance(statement, (ast.AugAssign, ast.For)) or module.has_binding(target.id):
                module.constants[target.id] = None
            else:
                module.constants[target.id] = _simplify_constant(value, usage.node_count)
        self._record_top_level_usage(usage, [statement])

    def _add_top_level_code(self, body: list[ast.stmt]) -> None:
        """Record the code outside functions. `_add_assignment` has already visited the assigned values."""
        walked = (
            part
            for statement in body
            for part in (statement.targets if isinstance(statement, ast.Assign) else [statement])
        )
        self._record_top_level_usage(NameUsage(walked), body)

    def _record_top_level_usage(self, usage: NameUsage, body: list[ast.stmt]) -> None:
        module = self._module
        module.top_level_reads.update(usage.read, usage.read_in_training, usage.strings)
        module.compiler_arguments += [(None, name) for name in sorted(find_compiler_arguments(usage, body))]
        record_mutations(usage, module.mutations, None)

    def _add_definition(self, node: ast.stmt, owner: Class | None, parent: Function | None) -> Function | Class:
        if not isinstance(node, FunctionNode):
            assert isinstance(node, ast.ClassDef)
            return self._add_class(node, parent)
        module = self._module
        function = Function(module, node, owner, parent)
        module.functions.append(function)
        if owner is None and parent is None and node.name.startswith("_"):
            function.docstring = ast.get_docstring(node) or ""
            function.is_helper = bool(function.docstring and self._is_helper(node.name, function.docstring))
        if not function.is_helper:  # a helper has a result model, so its body is not analysed
            self._summarise_function(function, node)
        return function

    def _summarise_function(self, function: Function, node: FunctionNode) -> None:
        module, spec = self._module, node.args
        usage = NameUsage(node.body)
        parameters = {parameter.arg for parameter in queries.list_parameters(spec)}
        local = (usage.bound | parameters) - usage.declared_global
        defaults = [node for node in (*spec.defaults, *spec.kw_defaults) if node and type(node) is not ast.Constant]
        default_reads = NameUsage(defaults).read if defaults else set()
        function.reads = tuple(sorted(anonymise_locals(usage.read, local) | default_reads))
        function.node_count = usage.node_count
        module.top_level_reads.update(usage.strings, default_reads)
        module.constants.update(dict.fromkeys(sorted(usage.declared_global)))
        if usage.read_in_training:
            function.reads_in_training = tuple(sorted(anonymise_locals(usage.read_in_training, local)))
        if usage.imports:
            function.imports = tuple(pair for statement in usage.imports for pair in list_import_bindings(statement))
            for name, source in function.imports:
                self._add_alias(source.name, name)
        if usage.attribute_assignments:
            function.attribute_bindings = tuple(dict.fromkeys(_find_attribute_bindings(usage, local)))
        if usage.stores or usage.watched_calls:
            self._add_mutations(function, usage)
            compiler_arguments = anonymise_locals(find_compiler_arguments(usage, node.body), local)
            module.compiler_arguments += [(function, name) for name in sorted(compiler_arguments)]
        for inner in usage.definitions:
            defined = function.nested[inner.name] = self._add_definition(inner, None, function)
            if isinstance(defined, Class):
                defined.bases = [UNNAMED if base.partition(".")[0] in local else base for base in defined.bases]

    def _add_mutations(self, function: Function, usage: NameUsage) -> None:
        owner = function.owner if function.is_method else None
        instance = record_mutations(usage, self._module.mutations, function.name if owner else None)
        if owner is not None:
            owner.has_dynamic_setattr |= instance.has_dynamic_setattr
            for name in instance.assigned:
                owner.setters.setdefault(name, []).append(function)

    def _add_class(self, node: ast.ClassDef, parent: Function | None) -> Class:
        cls = Class(self._module, node, parent)
        self._module.classes.append(cls)
        for statement in queries.iterate_statements(node.body):
            if isinstance(statement, queries.DEFINITIONS):
                member = self._add_definition(statement, cls, parent)
                if isinstance(member, Function) and not any(name.endswith(".setter") for name in member.decorators):
                    cls.methods[statement.name] = member
            elif isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
                cls.annotations[statement.target.id] = statement.annotation
                if statement.value is not None:
                    cls.constants[statement.target.id] = statement.value
            elif isinstance(statement, ast.Assign):
                cls.constants.update({t.id: statement.value for t in statement.targets if isinstance(t, ast.Name)})
            elif isinstance(statement, (ast.Import, ast.ImportFrom)):
                cls.constants.update({name: ast.Name(name, ast.Load()) for name, _ in list_import_bindings(statement)})
        for name, value in cls.constants.items():
            if not isinstance(value, ast.Constant):
                self._module.assignment_reads.setdefault(name, set()).update(NameUsage([value]).read)
        computed_bases = (base for base in node.bases if not queries.get_dotted_name(base))
        self._record_top_level_usage(NameUsage([*node.body, *computed_bases]), [])
        return cls

    def _find_first_line(self, statement: ast.stmt) -> int:
        """Include the decorators, whose positions exclude the `@` and any bracket after it."""
        decorators = getattr(statement, "decorator_list", None)
        line: int = decorators[0].lineno if decorators else statement.lineno
        while decorators and line > 1 and not self._module.lines[line - 1].lstrip().startswith("@"):
            line -= 1
        return line


def _find_attribute_bindings(usage: NameUsage, local: set[str]) -> Iterator[tuple[str, str, bool]]:
    for statement in usage.attribute_assignments:
        parts = queries.list_target_elements(statement)
        for attribute in [part.attr for part in parts if isinstance(part, ast.Attribute)]:
            for name, is_called in _find_dotted_names(statement.value):
                first = name.partition(".")[0]
                if first == "self" or first not in local:
                    yield attribute, name, is_called


def _find_dotted_names(value: ast.expr | None) -> Iterator[tuple[str, bool]]:
    """Yield the dotted names in `value`, each with whether it is called immediately, which is never in a lambda."""
    pending: list[ast.AST] = [value] if value else []
    for node in pending:
        if type(node) is ast.Name:
            yield node.id, False
        elif type(node) is ast.Attribute and (name := queries.get_dotted_name(node)):
            yield name, False
        elif type(node) is ast.Call and (name := queries.get_dotted_name(node.func)):
            yield name, True
            pending += node.args
            pending += [keyword.value for keyword in node.keywords]
        elif type(node) is ast.Lambda:
            yield from ((name, False) for name in sorted(NameUsage([node.body]).read))
        elif type(node) is not ast.Constant:
            pending += queries.list_children(node)


def _list_aliased_names(value: ast.expr | None) -> list[str]:
    """Return the dotted names that `value` may be an alias of."""
    if isinstance(value, ast.IfExp):
        return _list_aliased_names(value.body) + _list_aliased_names(value.orelse)
    return [name] if value is not None and (name := queries.get_dotted_name(value)) else []


def _is_fx_wrap_call(statement: ast.stmt) -> bool:
    """`torch.fx.wrap("f")` adds no caller of `f`."""
    return isinstance(statement, ast.Expr) and queries.get_called_name(statement.value) == "wrap"


def _simplify_constant(value: ast.expr | None, size: int) -> ast.expr | None:
    if isinstance(value, (ast.Dict, ast.DictComp)):
        return ast.Dict([], [])
    return value if size <= _MAX_CONSTANT_NODES and not isinstance(value, ast.Call) else None


def _contains_definition(statement: ast.stmt) -> bool:
    return any(isinstance(node, queries.DEFINITIONS) for node in queries.iterate_statements([statement]))
