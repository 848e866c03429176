"""Removes the branches of a helper that serve only unselected targets.

A helper detects its execution mode by comparing `_route()` with literals. Without its own branch, a target
runs what the helper does for the other routes. Tests of `torch.jit.is_scripting()` stay, because they hide code from
TorchScript, and a model that scripted before its rewrite must still script.
"""

import ast
from dataclasses import replace
from functools import cache

from trt_codemod.core.edits import Helper
from trt_codemod.core.routes import TARGETS, Target

ROUTE_FUNCTION_NAME = "_route"
_INDENT = 4


@cache
def has_reference(source: str, name: str) -> bool:
    """Whether the helper `source` calls or passes on the helper `name`."""
    return name in source and any(getattr(node, "id", "") == name for node in ast.walk(ast.parse(source)))


def add_specializer(helper: Helper) -> Helper:
    """Return `helper` with a function that specializes its source for a selection of targets."""

    @cache
    def specialize_helper(targets: tuple[Target, ...]) -> Helper:
        # Selections that differ only in targets which the source never names share one cache entry.
        excluded = frozenset(target for target in TARGETS if target not in targets and target in helper.source)
        source = _prune_source(helper.source, excluded)
        dependencies = (
            needed for needed in helper.dependencies if source == helper.source or has_reference(source, needed.name)
        )
        return replace(helper, source=source, dependencies=tuple(dependencies), specializer=specialize_helper)

    return replace(helper, specializer=specialize_helper)


@cache
def _prune_source(source: str, excluded_targets: frozenset[str]) -> str:
    while (pruned := _prune_next_test(source, excluded_targets)) is not None:
        source = pruned
    return source


def _prune_next_test(source: str, excluded_targets: frozenset[str]) -> str | None:
    """Return `source` with one route test folded or simplified, or None if there is no such test."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.If)
            and all(isinstance(statement, ast.Pass) for statement in node.body)
            and not node.orelse
        ):
            return _replace_branch(source, tree, node, [])
        if (
            not isinstance(node, (ast.If, ast.IfExp))
            or (test := _simplify_test(node.test, source, excluded_targets)) is None
        ):
            continue
        if isinstance(test, str):
            return _replace_node(source, node.test, test)
        if isinstance(node, ast.IfExp):
            return _replace_node(source, node, _get_source_text(source, node.body if test else node.orelse))
        return _replace_branch(source, tree, node, node.body if test else node.orelse)
    return None


def _simplify_test(test: ast.expr, source: str, excluded_targets: frozenset[str]) -> bool | str | None:
    """Return the value of `test` if it is constant, or else its simplified source. Return None if it is unchanged."""
    if isinstance(test, ast.Compare) and ast.unparse(test.left) == f"{ROUTE_FUNCTION_NAME}()":
        literal = ast.literal_eval(test.comparators[0])
        routes = [literal] if isinstance(literal, str) else list(literal)
        remaining, negated = (
            [f'"{r}"' for r in routes if r not in excluded_targets],
            isinstance(test.ops[0], (ast.NotEq, ast.NotIn)),
        )
        if len(remaining) in (0, len(routes)):
            return None if remaining else negated
        if len(remaining) == 1:
            return f"{ROUTE_FUNCTION_NAME}() {'!=' if negated else '=='} {remaining[0]}"
        return f"{ROUTE_FUNCTION_NAME}() {'not in' if negated else 'in'} ({', '.join(remaining)})"
    if not isinstance(test, ast.BoolOp):
        return None
    parts, is_or = [_simplify_test(part, source, excluded_targets) for part in test.values], isinstance(test.op, ast.Or)
    if all(part is None for part in parts):
        return None
    if is_or in parts:
        return is_or
    texts = []
    for node, part in zip(test.values, parts, strict=True):
        if not isinstance(part, bool):
            text = part or _get_source_text(source, node)
            texts.append(f"({text})" if isinstance(node, (ast.BoolOp, ast.IfExp)) else text)
    return (" or " if is_or else " and ").join(texts) or not is_or


def _get_source_text(source: str, node: ast.expr) -> str:
    return ast.get_source_segment(source, node) or ""


def _replace_node(source: str, node: ast.expr, text: str) -> str:
    lines = source.splitlines(keepends=True)
    before = "".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    last = node.end_lineno or node.lineno
    return before + text + lines[last - 1][node.end_col_offset :] + "".join(lines[last:])


def _replace_branch(source: str, tree: ast.AST, branch: ast.If, statements: list[ast.stmt]) -> str:
    """Return `source` with `branch` replaced by `statements`, and without the code that they make unreachable."""
    lines = source.splitlines(keepends=True)
    blocks = (getattr(node, field, None) for node in ast.walk(tree) for field in ("body", "orelse"))
    block = next(candidate for candidate in blocks if isinstance(candidate, list) and branch in candidate)
    if any(lines[node.lineno - 1].lstrip().startswith("elif") for node in (branch, *branch.orelse[:1])):
        raise ValueError("a helper cannot test the route in a chain of `elif`; return early instead")

    def find_first_line(statement: ast.stmt) -> int:
        line = statement.lineno - 1
        while lines[line - 1].lstrip().startswith("#"):
            line -= 1
        return line

    if statements:
        new_lines = [
            line[_INDENT:] or line for line in lines[find_first_line(statements[0]) : statements[-1].end_lineno]
        ]
    else:
        new_lines = [f"{' ' * branch.col_offset}pass\n"] if len(block) == 1 else []
    last = block[-1] if statements and isinstance(statements[-1], ast.Return) else branch
    return "".join([*lines[: find_first_line(branch)], *new_lines, *lines[last.end_lineno :]])


def specialize_module(target: Target, source: str) -> str:
    """Return `source` without the branches and helpers that `target` does not run, for comparing two rewrites."""
    tree = ast.parse(_prune_source(source, frozenset(TARGETS) - {target}))
    helpers = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name[0] == "_"}
    reachable = [node for node in tree.body if node not in helpers.values()]
    for statement in reachable:
        names = sorted({getattr(node, "id", "") for node in ast.walk(statement)} & helpers.keys())
        reachable += map(helpers.pop, names)
    return ast.unparse(ast.Module(reachable, []))
