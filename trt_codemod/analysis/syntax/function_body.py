"""The nodes of one function, with their parents."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import cast

from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.queries import FunctionNode


def _is_not_exporting(term: ast.expr, value: bool) -> bool:
    return not value and queries.get_called_name(term).strip("_") in ("is_exported", "is_exporting")


class Body:
    """Excludes nested definitions, which have their own `Body`, and f- and t-strings, which expose their source."""

    def __init__(self, function: FunctionNode) -> None:
        self.function = function
        self.parents: dict[ast.AST, ast.AST] = dict.fromkeys(function.body, function)
        self.by_type: dict[type, list[ast.AST]] = defaultdict(list)
        self._exits: dict[ast.stmt, int] = {}
        self._binding_nodes: dict[str, set[ast.AST]] = {}
        parents, by_type, children = self.parents, self.by_type, queries.list_children
        closed = {ast.Name, ast.Constant, *queries.INTERPOLATED_STRINGS, *queries.DEFINITIONS}
        pending: list[ast.AST] = list(function.body)
        for node in pending:
            kind = type(node)
            by_type[kind].append(node)
            if type(node) is ast.Attribute:  # fast path for a frequent node type
                parents[node.value] = node
                pending.append(node.value)
            elif kind not in closed:
                for child in children(node):
                    parents[child] = node
                    pending.append(child)

    def iterate_ancestors(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Yield each enclosing node with its child on the path to `node`, innermost first."""
        while node in self.parents:
            parent = self.parents[node]
            yield parent, node
            node = parent

    def get_statement(self, node: ast.AST) -> ast.stmt:
        while not isinstance(node, ast.stmt):
            node = self.parents[node]
        return node

    def get_block(self, statement: ast.stmt) -> list[ast.stmt]:
        return self._block_locations[statement][0]

    def get_block_index(self, statement: ast.stmt) -> int:
        """Return the index of `statement` in its block."""
        return self._block_locations[statement][1]

    def get_branch(self, parent: ast.AST, child: ast.AST) -> bool | None:
        """Return the value of the condition of `parent` for which `child` runs, or None if it is no branch."""
        if isinstance(parent, ast.IfExp) and child is not parent.test:
            return child is parent.body
        if isinstance(parent, ast.If) and isinstance(child, ast.stmt):
            return self.get_block(child) is parent.body
        return None

    def _iterate_branch_conditions(self, node: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
        """Yield the condition of each `if` around `node`, with the value for which `node` runs."""
        for parent, child in self.iterate_ancestors(node):
            if isinstance(parent, (ast.If, ast.IfExp)) and (branch := self.get_branch(parent, child)) is not None:
                yield parent.test, branch

    def is_training_only(self, node: ast.AST) -> bool:
        """Return whether `node` runs only if `self.training` is set, so no inference compiler captures it."""
        return any(queries.implies_training(test, outcome) for test, outcome in self._iterate_branch_conditions(node))

    def is_skipped_in_export(self, node: ast.AST) -> bool:
        """Return whether `node` runs only if a call such as `torch.compiler.is_exporting()` returned False."""
        conditions = list(self._iterate_branch_conditions(node))
        for parent, child in self.iterate_ancestors(node):
            if isinstance(parent, ast.BoolOp):
                earlier = parent.values[: parent.values.index(cast("ast.expr", child))]
                conditions += [(test, isinstance(parent.op, ast.And)) for test in earlier]
        return any(queries.implies_term(test, outcome, _is_not_exporting) for test, outcome in conditions)

    def is_dead_code(self, node: ast.AST) -> bool:
        """Return whether `node` follows a statement that always exits its block."""
        enclosing = (child for _, child in self.iterate_ancestors(node) if isinstance(child, ast.stmt))
        return any(self._is_after_exit(statement) for statement in enclosing)

    def _is_after_exit(self, statement: ast.stmt) -> bool:
        block = self.get_block(statement)
        if block[0] not in self._exits:
            exits = (index for index, candidate in enumerate(block) if queries.always_exits_block([candidate]))
            self._exits[block[0]] = next(exits, len(block))
        return self.get_block_index(statement) > self._exits[block[0]]

    def is_validation_only(self, node: ast.AST) -> bool:
        """Return whether `node` only determines whether an exception is raised. Compilers drop such code."""
        for parent, child in self.iterate_ancestors(node):
            if isinstance(parent, (ast.Assert, ast.Raise)) or queries.get_called_name(parent) == "_assert":
                return True
            if isinstance(parent, ast.If) and child is parent.test:
                return not parent.orelse and isinstance(parent.body[0], ast.Raise)
        return False

    def is_in_comprehension(self, node: ast.AST) -> bool:
        return any(isinstance(parent, queries.COMPREHENSIONS) for parent, _ in self.iterate_ancestors(node))

    @property
    def calls(self) -> list[ast.Call]:
        return cast("list[ast.Call]", self.by_type.get(ast.Call, []))

    def find_names(self, name: str) -> list[ast.Name]:
        return self._names.get(name, [])

    def find_attributes(self, name: str) -> list[ast.Attribute]:
        return self._attributes.get(name, [])

    def find_stores(self, name: str) -> list[ast.Name]:
        """Return the nodes that bind or delete `name`."""
        return [use for use in self.find_names(name) if not isinstance(use.ctx, ast.Load)]

    def find_binding_nodes(self, name: str) -> set[ast.AST]:
        """Return the nodes that contain a binding or deletion of `name`."""
        if name not in self._binding_nodes:
            stores = self.find_stores(name)
            self._binding_nodes[name] = {parent for store in stores for parent, _ in self.iterate_ancestors(store)}
        return self._binding_nodes[name]

    def is_parameter(self, name: str) -> bool:
        return any(parameter.arg == name for parameter in queries.list_parameters(self.function.args))

    def is_reassigned(self, node: ast.expr) -> bool:
        """Return whether a name in `node` is bound more than once in this function."""
        return any(
            len(self.find_stores(name)) + self.is_parameter(name) > 1 for name in queries.find_loaded_names(node)
        )

    @cached_property
    def _names(self) -> dict[str, list[ast.Name]]:
        nodes_by_name = defaultdict(list)
        for node in self.by_type.get(ast.Name, ()):
            if isinstance(node, ast.Name):
                nodes_by_name[node.id].append(node)
        return nodes_by_name

    @cached_property
    def _attributes(self) -> dict[str, list[ast.Attribute]]:
        nodes_by_name = defaultdict(list)
        for node in self.by_type.get(ast.Attribute, ()):
            if isinstance(node, ast.Attribute):
                nodes_by_name[node.attr].append(node)
        return nodes_by_name

    @cached_property
    def _block_locations(self) -> dict[ast.stmt, tuple[list[ast.stmt], int]]:
        owners = [
            node for node in queries.iterate_statements(self.function.body) if not isinstance(node, queries.DEFINITIONS)
        ]
        blocks = [self.function.body, *(block for owner in owners for block in queries.iterate_blocks(owner))]
        return {statement: (block, index) for block in blocks for index, statement in enumerate(block)}

    @cached_property
    def local_names(self) -> set[str]:
        names = {parameter.arg for parameter in queries.list_parameters(self.function.args)}
        for node in self.by_type.get(ast.Name, ()):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                names.add(node.id)
        for kind in (ast.arg, ast.alias, ast.ExceptHandler, ast.MatchAs, ast.MatchStar, *queries.DEFINITIONS):
            for node in self.by_type.get(kind, ()):
                name = getattr(node, "asname", None) or getattr(node, "name", None) or getattr(node, "arg", None)
                names.add((name or "").partition(".")[0])
        return names

    @cached_property
    def outer_names(self) -> set[str]:
        """Names declared `global` or `nonlocal`."""
        declarations = (*self.by_type.get(ast.Global, ()), *self.by_type.get(ast.Nonlocal, ()))
        return {name for node in declarations for name in getattr(node, "names", ())}

    @cached_property
    def captured_names(self) -> set[str]:
        """Names that deferred code can read: closures, lazy generators, `locals()`."""
        if any(queries.get_dotted_name(call.func) in ("locals", "vars", "eval", "exec") for call in self.calls):
            return self.local_names
        eager_consumers = {"tuple", "list", "sum", "any", "all", "min", "max", "sorted", "set"}
        generators = [
            node
            for node in self.by_type.get(ast.GeneratorExp, ())
            if queries.get_called_name(self.parents[node]) not in eager_consumers
        ]
        names: set[str] = set()
        closure_types = (ast.Lambda, ast.TypeAlias, *queries.DEFINITIONS)
        for node in (*generators, *(node for kind in closure_types for node in self.by_type.get(kind, ()))):
            inner = queries.walk_nodes(node)
            parameters = {p.arg for p in queries.list_parameters(node.args)} if hasattr(node, "args") else set()
            defaults = queries.get_defaults(node.args) if hasattr(node, "args") else {}
            default_reads = queries.find_loaded_names(*defaults.values())
            names |= ({item.id for item in inner if isinstance(item, ast.Name)} - parameters) | default_reads
        return names
