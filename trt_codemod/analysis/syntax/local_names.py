"""Replaces the names of local variables by indices, so that a digest of the syntax tree does not depend on them."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Scope = _Function | _Comprehension | ast.ClassDef
_NAME_FIELDS: dict[type[ast.AST], str] = {
    ast.Name: "id",
    ast.arg: "arg",
    ast.MatchMapping: "rest",
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef), "name"),
    **dict.fromkeys((ast.ExceptHandler, ast.MatchAs, ast.MatchStar), "name"),
}
_REFLECTION = frozenset({"locals", "vars", "eval", "exec"})


def normalise_local_names(tree: ast.Module) -> None:
    """Rename the locals of `tree` in place. The new names are not identifiers, so they collide with no other name.

    A parameter keeps its name if a keyword argument or a string in `tree` has that name, as a call may bind it by name.
    A module that can read its variables by name, through `locals` or `eval`, is not changed.
    """
    nodes = list(ast.walk(tree))
    if any(isinstance(node, ast.Name) and node.id in _REFLECTION for node in nodes):
        return
    keywords = {node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg}
    strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    _Renamer(keywords | strings).rename_nodes(list(tree.body), {}, {}, 0)


class _Renamer:
    def __init__(self, keyword_names: set[str]) -> None:
        self._keyword_names = keyword_names

    def rename_nodes(
        self, roots: list[ast.AST], visible: Mapping[str, str], closure: Mapping[str, str], depth: int
    ) -> None:
        """Rename one scope by `visible`. Nested scopes inherit `closure`, which lacks the names of a class body."""
        for node in list(_walk_scope(roots)):
            if (field := _NAME_FIELDS.get(type(node))) and (name := getattr(node, field)):
                setattr(node, field, visible.get(name, name))
            elif isinstance(node, ast.Nonlocal):
                node.names = [closure.get(name, name) for name in node.names]
            if isinstance(node, _Scope):
                inner_nodes = _split_scope(node)[1]
                inner = {**closure, **self._index_bindings(node, inner_nodes, depth)}
                self.rename_nodes(inner_nodes, inner, closure if isinstance(node, ast.ClassDef) else inner, depth + 1)

    def _index_bindings(self, scope: _Scope, inner_nodes: list[ast.AST], depth: int) -> dict[str, str]:
        """Map each name that `scope` binds to its replacement."""
        nodes = list(_walk_scope(inner_nodes))
        if isinstance(scope, _Comprehension):
            binders = [node for generator in scope.generators for node in ast.walk(generator.target)]
        else:
            binders = [binder for node in nodes for binder in (node, *_find_walrus_targets(node))]
        bound = dict.fromkeys(filter(None, map(_get_bound_name, binders)))
        nonlocals = {name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names}
        preserved = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        preserved |= {node.asname or node.name.partition(".")[0] for node in nodes if isinstance(node, ast.alias)}
        preserved |= {node.arg for node in nodes if isinstance(node, ast.arg)} & self._keyword_names
        if isinstance(scope, ast.ClassDef):
            preserved |= bound.keys() - nonlocals
        indexed = {name: f"{depth}.{index}" for index, name in enumerate(bound) if name not in nonlocals}
        return indexed | {name: name for name in preserved}


def _get_bound_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        return None
    field = _NAME_FIELDS.get(type(node))
    return getattr(node, field) if field else None


def _find_walrus_targets(node: ast.AST) -> Iterator[ast.Name]:
    """Yield the `:=` targets of a comprehension, which the enclosing function binds."""
    if isinstance(node, _Comprehension):
        for child in _walk_scope(_split_scope(node)[1]):
            yield from [child.target] if isinstance(child, ast.NamedExpr) else _find_walrus_targets(child)


def _walk_scope(roots: list[ast.AST]) -> Iterator[ast.AST]:
    """Yield, depth first, the nodes under `roots` that are evaluated in the same scope."""
    pending = roots[::-1]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, _Scope):
            pending += reversed(_split_scope(node)[0])
        elif not isinstance(node, ast.arg):  # Its annotation belongs to the enclosing scope.
            pending += reversed(list(ast.iter_child_nodes(node)))


def _split_scope(scope: _Scope) -> tuple[list[ast.AST], list[ast.AST]]:
    """Return the children of `scope` that the enclosing scope evaluates, and those that `scope` itself does."""
    if isinstance(scope, ast.ClassDef):
        return [*scope.decorator_list, *scope.bases, *scope.keywords], [*scope.body]
    if isinstance(scope, _Comprehension):
        first = scope.generators[0]
        return [first.iter], [first.target, *first.ifs, *(n for n in ast.iter_child_nodes(scope) if n is not first)]
    parameters = [node for node in ast.iter_child_nodes(scope.args) if isinstance(node, ast.arg)]
    outer = [*scope.args.defaults, *scope.args.kw_defaults, *(parameter.annotation for parameter in parameters)]
    if isinstance(scope, ast.Lambda):
        return [*filter(None, outer)], [*parameters, scope.body]
    return [*filter(None, (*outer, scope.returns)), *scope.decorator_list], [*parameters, *scope.body]
