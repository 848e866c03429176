"""The summary of one source file: all that the analysis of other files needs from it.

It depends only on the file's text, so it can be cached by content. `summary_builder.py` builds it.
"""

from __future__ import annotations

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from trt_codemod.analysis.index.mutations import Mutations
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.function_body import Body
from trt_codemod.analysis.syntax.queries import FunctionNode


def parse_source(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as those for an invalid escape sequence in the user's file
        return ast.parse(text)


def is_entry_name(name: str) -> bool:
    return name in ("forward", "__call__") or name.startswith("forward_")


class Import(NamedTuple):
    level: int
    name: str
    """Dotted, the imported member included."""


def list_import_bindings(statement: ast.Import | ast.ImportFrom) -> list[tuple[str, Import]]:
    """Return each name that `statement` binds, with its source. A star import binds `*`."""
    if isinstance(statement, ast.Import):
        top = [(alias, alias.name.partition(".")[0]) for alias in statement.names]
        return [(alias.asname or first, Import(0, alias.name if alias.asname else first)) for alias, first in top]
    prefix = f"{statement.module}." if statement.module else ""
    return [(alias.asname or alias.name, Import(statement.level, prefix + alias.name)) for alias in statement.names]


class Function:
    """Its dotted names are in the format that `name_usage.anonymise_locals` returns."""

    reads: tuple[str, ...] = ()
    """The dotted names that its body reads outside training-only branches."""
    reads_in_training: tuple[str, ...] = ()
    attribute_bindings: tuple[tuple[str, str, bool], ...] = ()
    """For `self.a = f` and `self.a = f(...)`: the attribute, the dotted name, and whether that is called."""
    imports: tuple[tuple[str, Import], ...] = ()
    node_count = 0
    docstring = ""
    """Stored only for a private top-level function, which may be an emitted helper."""
    is_helper = False

    def __init__(self, module: Module, node: FunctionNode, owner: Class | None, parent: Function | None) -> None:
        self.module = module
        self.name = node.name
        self.owner = owner
        self.parent = parent
        self.first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        self.last_line = node.end_lineno or node.lineno
        self.decorators = [
            queries.get_dotted_name(item.func if isinstance(item, ast.Call) else item) or "?"
            for item in node.decorator_list
        ]
        self.nested: dict[str, Function | Class] = {}
        self.returns = node.returns
        self._def_line = node.lineno
        module.trees[self] = node

    def __repr__(self) -> str:
        return f"{self.owner.name}.{self.name}" if self.owner else self.name

    @property
    def node(self) -> FunctionNode:
        trees = self.module.trees
        if self not in trees:
            trees[self] = self._reparse_node()
        return trees[self]

    @property
    def body(self) -> Body:
        bodies = self.module.bodies
        if self not in bodies:
            bodies[self] = Body(self.node)
        return bodies[self]

    @property
    def outer(self) -> Function | None:
        """The enclosing function, whose local names are visible in this one."""
        return self.parent or (self.owner.parent if self.owner else None)

    @property
    def is_method(self) -> bool:
        """Its first parameter is the instance or the class."""
        return self.owner is not None and "staticmethod" not in self.decorators

    def reads_any_name(self, *identifiers: str) -> bool:
        """Return whether the body reads a global name or an attribute that is one of `identifiers`."""
        return not set(identifiers).isdisjoint(".".join((*self.reads, *self.reads_in_training)).split("."))

    def _reparse_node(self) -> FunctionNode:
        body = "\n".join(self.module.lines[self._def_line - 1 : self.last_line]) + "\n"
        opener = "if 1:\n" if body.lstrip("\f")[0] in " \t" else ""
        offset = self._def_line - 1 - len(opener.splitlines())
        # Padding is faster than `increment_lineno`, unless the function is short relative to its line offset.
        padding = offset if offset < 4 * len(body) else 0
        tree = parse_source("\n" * padding + opener + body + "\n")
        if offset > padding:
            ast.increment_lineno(tree, offset)
        return next(node for node in queries.iterate_statements(tree.body) if isinstance(node, FunctionNode))


class Class:
    has_dynamic_setattr = False
    """A method sets an attribute of `self` whose name is computed."""

    def __init__(self, module: Module, node: ast.ClassDef, parent: Function | None) -> None:
        self.module = module
        self.name = node.name
        self.parent = parent
        self.bases = [
            queries.get_dotted_name(base.value if isinstance(base, ast.Subscript) else base) or "?"
            for base in node.bases
        ]
        """Dotted names, and `?` for a base that is computed."""
        self.methods: dict[str, Function] = {}
        self.constants: dict[str, ast.expr] = {}
        self.annotations: dict[str, ast.expr] = {}
        self.setters: dict[str, list[Function]] = {}
        """For each attribute of `self`, the methods that assign it."""

    def __repr__(self) -> str:
        return self.name


class Module:
    """Syntax trees are large, so `release_trees` drops them, and a function is parsed again on demand."""

    def __init__(self, path: Path, text: str) -> None:
        """`text` has LF line endings."""
        self.path = path
        self.text = text
        self.trees: dict[Function, FunctionNode] = {}
        self.bodies: dict[Function, Body] = {}
        self.imports: dict[str, Import] = {}
        self.alternative_imports: dict[str, list[Import]] = {}
        """For a name that is imported from several modules, the other sources; `imports` has the first."""
        self.star_imports: list[Import] = []
        self.imports_before_star: set[str] = set()
        """Imported names that a later star import may rebind."""
        self.definitions: dict[str, Function | Class] = {}
        self.constants: dict[str, ast.expr | None] = {}
        """Other top-level names, with their value if they are assigned once to a small expression."""
        self.assignment_reads: dict[str, set[str]] = {}
        """For a name that is assigned at the top level or in a class, the dotted names that its value reads."""
        self.aliases: dict[str, list[str]] = {}
        """For a name, the aliases that `import ... as` or a top-level assignment creates."""
        self.top_level_reads: set[str] = set()
        """Dotted names that are read outside any function's body, and strings that could name a private function."""
        self.compiler_arguments: list[tuple[Function | None, str]] = []
        """Dotted names that are passed to an external compiler, each with the function that passes it."""
        self.mutations = Mutations()
        self.functions: list[Function] = []
        self.classes: list[Class] = []
        self.first_definition_line = 1

    def __repr__(self) -> str:
        return self.path.name

    def __getstate__(self) -> dict[str, Any]:
        """Omit the attributes that the reader of the cache already has or can recompute."""
        return {name: value for name, value in vars(self).items() if name not in _TRANSIENT_ATTRIBUTES}

    def restore_source(self, path: Path, text: str) -> Module:
        self.path, self.text, self.trees, self.bodies = path, text, {}, {}
        return self

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def imports_torch(self) -> bool:
        inner = (source for function in self.functions for _, source in function.imports)
        imports = (*self.imports.values(), *self.star_imports, *inner)
        return any(item.level == 0 and item.name.startswith("torch") for item in imports)

    @cached_property
    def readers(self) -> dict[str, list[Function]]:
        """For each global name and attribute, the functions that read it."""
        readers = defaultdict(list)
        for function in self.functions:
            for identifier in set(".".join((*function.reads, *function.reads_in_training)).split(".")):
                readers[identifier].append(function)
        return dict(readers)

    @cached_property
    def top_level_identifiers(self) -> set[str]:
        return set(".".join(self.top_level_reads).split("."))

    @cached_property
    def modifies_sys_path(self) -> bool:
        """Whether it accesses `sys.path`, so its imports may resolve to other files than the layout suggests."""
        reads = (name for function in self.readers.get("sys", ()) for name in function.reads)
        return any(name.startswith("sys.path") for name in (*self.top_level_reads, *reads))

    def reads_any_name(self, *identifiers: str) -> bool:
        return any(identifier in self.readers or identifier in self.top_level_identifiers for identifier in identifiers)

    def has_binding(self, name: str) -> bool:
        return name in self.imports or name in self.definitions or name in self.constants

    def find_assigned_values(self, name: str) -> Iterator[ast.expr]:
        """Yield the values that top-level statements assign to `name`. This parses the file again."""
        for statement in queries.iterate_statements(parse_source(self.text).body):
            names = map(queries.get_dotted_name, queries.list_targets(statement))
            if isinstance(statement, (ast.Assign, ast.AnnAssign)) and statement.value is not None and name in names:
                yield statement.value

    def release_trees(self) -> None:
        self.trees.clear()
        self.bodies.clear()
        self.__dict__.pop("lines", None)


_TRANSIENT_ATTRIBUTES = frozenset({"path", "text", "trees", "bodies", "lines", "readers", "top_level_identifiers"})
