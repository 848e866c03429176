"""Classifies how Python code uses a value that it extracts from a tensor or a size. Works on syntax alone."""

import ast
import contextlib
import functools
import linecache
import re
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FrameType
from typing import Any, NamedTuple

from trt_codemod.analysis.syntax.queries import COMPARISON_OPERATORS

Predicate = Callable[[Any], Any]
"""A comparison of the value with a constant. It accepts a number or a NumPy array."""

_REPORTING_CALL = re.compile(
    r"(^|\.)_*(print|warn|warn_once|warning_once|assert\w*|check|check_value|torch_assert)$"
    r"|(^|[._])(log|logger|logging)\.(debug|info|warning|error|critical|exception|log)(_once)?$",
    re.IGNORECASE,
)
_MUTATING_METHOD = re.compile(r"[^_]_$|^(append|extend|insert|pop|popleft|remove|clear|add|update|setdefault|forward)$")
_DISPATCH_MODULES = ("trt_codemod.verifier.", "torch.overrides", "torch._tensor", "torch.fx.", "torch._export.")
_MAX_DEPTH = 6


class CodePosition(NamedTuple):
    """The instruction that a frame is executing."""

    code: CodeType
    offset: int


def get_code_positions(frame: FrameType | None) -> list[CodePosition]:
    """Return the call stack, innermost first, without the frames that only dispatch an operator."""
    positions = []
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        is_symbolic_number = module == "torch" and frame.f_code.co_qualname.startswith("Sym")
        if not (is_symbolic_number or module.startswith(_DISPATCH_MODULES)):
            positions.append(CodePosition(frame.f_code, frame.f_lasti))
        frame = frame.f_back
    return positions


def find_predicates(stack: Sequence[CodePosition]) -> list[Predicate] | None:
    """Return the comparisons with constants through which the value at `stack[0]` can affect the model's result.

    The list is empty if the value only raises or is only logged. The result is None if it has any other use.
    """
    nodes = [_find_node(position) for position in stack[:_MAX_DEPTH]]
    if any(node is not None and _is_in_report(node) for node in nodes):
        return []
    return _follow_value(nodes[0], nodes[1:], set()) if nodes else None


def is_diagnostic_only(stack: Sequence[CodePosition]) -> bool:
    """Return whether the value at `stack[0]` decides nothing except an exception or a log message."""
    return find_predicates(stack) == []


def _follow_value(
    node: ast.AST | None, callers: Sequence[ast.AST | None], visited: set[tuple[ast.AST, int]]
) -> list[Predicate] | None:
    if node is None:
        return None
    if (node, len(callers)) in visited or _is_in_report(node) or _is_in_diagnostic_code(node):
        return []
    visited.add((node, len(callers)))
    statement = _get_statement(node)
    uses = _get_uses(statement, callers)
    if uses is not None:
        results = [_follow_value(use, use_callers, visited) for use, use_callers in uses]
        if all(result == [] for result in results):
            return []
        if getattr(statement, "value", None) is node and None not in results:
            return [predicate for result in results for predicate in result or ()]
    predicate = _get_constant_comparison(node)
    return None if predicate is None else [predicate]


def _get_uses(
    statement: ast.stmt | None, callers: Sequence[ast.AST | None]
) -> list[tuple[ast.AST | None, Sequence[ast.AST | None]]] | None:
    """Return the expressions that receive the value of `statement`, or None if they are unknown."""
    if isinstance(statement, ast.Return) and callers:
        # A frame outside the model, such as a wrapper of `forward`, returns the value as an output.
        return [(callers[0], callers[1:])] if _is_side_effect_free(statement) else None
    if isinstance(statement, ast.Assign) and _is_side_effect_free(statement):
        names, function = _get_stored_names(statement), _get_function(statement)
        if function is not None and function.name != "__init__":
            return [(load, callers) for load in _get_loads(function, names)]
    return None


def _get_constant_comparison(node: ast.AST) -> Predicate | None:
    parent = _get_parent(node)
    if not (isinstance(parent, ast.Compare) and len(parent.ops) == 1 and type(parent.ops[0]) in COMPARISON_OPERATORS):
        return None
    compare, is_left = COMPARISON_OPERATORS[type(parent.ops[0])], parent.left is node
    other = parent.comparators[0] if is_left else parent.left
    if not (isinstance(other, ast.Constant) and isinstance(constant := other.value, (int, float))):
        return None
    return lambda value: compare(value, constant) if is_left else compare(constant, value)


def _is_in_report(node: ast.AST) -> bool:
    """Return whether `node` is part of an assertion, an exception or a log message."""
    statement = _get_statement(node)
    return statement is not None and _is_report(statement) and not _is_in_handled_block(statement)


def _is_report(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return bool(_REPORTING_CALL.search(ast.unparse(statement.value.func)))
    return isinstance(statement, (ast.Assert, ast.Raise))


def _is_in_handled_block(statement: ast.AST) -> bool:
    """Return whether an exception raised by `statement` can select another path in the same function."""
    return any(
        isinstance(ancestor, ast.Try) and not all(_always_raises(handler.body) for handler in ancestor.handlers)
        for ancestor in _get_ancestors(statement)
    )


def _is_in_diagnostic_code(node: ast.AST) -> bool:
    """Return whether `node` only selects between raising and continuing, or lies in code without effect."""
    if _is_in_handled_block(node):
        return False
    enclosing = (node, *_get_ancestors(node))
    statement = _get_statement(node)
    if isinstance(statement, ast.If) and _is_side_effect_free(statement.test):
        otherwise = statement.orelse
        if not otherwise and isinstance(statement.body[-1], ast.Return):
            otherwise = _get_following_statements(statement)
        if _always_raises(statement.body) or _always_raises(otherwise):
            return True
    if (function := _get_function(node)) is None:
        return False
    if _is_diagnostic_block(function.body, may_return=True):
        return True
    for block in (ancestor for ancestor in enclosing if isinstance(ancestor, (ast.If, ast.For))):
        inside = set(ast.walk(block))
        if _is_diagnostic_block([block], may_return=False) and inside.issuperset(
            _get_loads(function, _get_stored_names(block))
        ):
            return True
    return False


def _always_raises(body: Sequence[ast.stmt]) -> bool:
    exits = (ast.Return, ast.Break, ast.Continue)
    if not body or any(isinstance(node, exits) for statement in body for node in ast.walk(statement)):
        return False
    last = body[-1]
    if isinstance(last, ast.If):
        return _always_raises(last.body) and _always_raises(last.orelse)
    is_false_assertion = isinstance(last, ast.Assert) and isinstance(last.test, ast.Constant) and not last.test.value
    return isinstance(last, ast.Raise) or is_false_assertion


def _is_diagnostic_block(body: Sequence[ast.stmt], *, may_return: bool) -> bool:
    """Return whether `body` only raises, logs and assigns local variables."""

    def is_diagnostic_statement(statement: ast.stmt) -> bool:
        if isinstance(statement, (ast.If, ast.For)):
            header = statement.test if isinstance(statement, ast.If) else statement.iter
            blocks = [*statement.body, *statement.orelse]
            return _is_side_effect_free(header) and _is_diagnostic_block(blocks, may_return=may_return)
        if isinstance(statement, ast.Return):
            return may_return and (statement.value is None or ast.unparse(statement.value) == "None")
        if isinstance(statement, ast.AugAssign):  # `+=` writes to a tensor in place, but not to a string.
            is_text = isinstance(statement.value, (ast.Constant, ast.JoinedStr)) and any(
                isinstance(node, ast.Constant) and isinstance(node.value, str) for node in ast.walk(statement.value)
            )
            return is_text and _is_side_effect_free(statement)
        if isinstance(statement, ast.Assign):
            return _is_side_effect_free(statement)
        is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        return is_docstring or isinstance(statement, ast.Pass) or _is_report(statement)

    return all(map(is_diagnostic_statement, body))


def _is_side_effect_free(root: ast.AST) -> bool:
    """Return whether `root` has no store except to names, and calls no method that is known to mutate."""
    for node in ast.walk(root):
        if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store):
            return False
        if isinstance(node, ast.Call):
            is_mutating = isinstance(node.func, ast.Attribute) and _MUTATING_METHOD.search(node.func.attr)
            if is_mutating or any(keyword.arg in ("out", "inplace") for keyword in node.keywords):
                return False
        if isinstance(node, (ast.NamedExpr, ast.Yield, ast.YieldFrom)):
            return False
    return True


def _get_stored_names(root: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(root) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _get_loads(function: ast.FunctionDef, names: set[str]) -> list[ast.AST]:
    """Return the nodes that read one of `names`, or that make it visible outside `function`."""
    loads: list[ast.AST] = []
    for node in ast.walk(function):
        is_load = isinstance(node, ast.Name) and node.id in names and isinstance(node.ctx, ast.Load)
        is_updated = isinstance(node, ast.AugAssign) and not names.isdisjoint(_get_stored_names(node.target))
        is_shared = isinstance(node, (ast.Global, ast.Nonlocal)) and not names.isdisjoint(node.names)
        if is_load or is_updated or is_shared:
            loads.append(node)
    return loads


def _get_following_statements(statement: ast.stmt) -> list[ast.stmt]:
    for field in ("body", "orelse"):
        siblings: list[ast.stmt] = getattr(_get_parent(statement), field, [])
        if statement in siblings:
            return siblings[siblings.index(statement) + 1 :]
    return []


def _get_parent(node: ast.AST) -> ast.AST | None:
    return getattr(node, "parent", None)


def _get_ancestors(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the enclosing nodes, innermost first, up to and including the enclosing function."""
    while not isinstance(node, ast.FunctionDef) and (parent := _get_parent(node)) is not None:
        yield (node := parent)


def _get_statement(node: ast.AST) -> ast.stmt | None:
    return next((ancestor for ancestor in (node, *_get_ancestors(node)) if isinstance(ancestor, ast.stmt)), None)


def _get_function(node: ast.AST) -> ast.FunctionDef | None:
    return next((ancestor for ancestor in _get_ancestors(node) if isinstance(ancestor, ast.FunctionDef)), None)


def _find_node(position: CodePosition) -> ast.AST | None:
    """Return the innermost node that spans the instruction, or None if the source is unavailable."""
    line, end_line, column, end_column = list(position.code.co_positions())[position.offset // 2]
    if line is None or end_line is None or column is None or end_column is None:
        return None
    node: ast.AST | None = _parse_source("".join(linecache.getlines(position.code.co_filename)))
    innermost = None
    while node is not None:
        node = next(
            (c for c in _get_located_children(node) if _contains_span(c, (line, column), (end_line, end_column))), None
        )
        innermost = node or innermost
    # A lambda returns its body to a caller that `_get_uses` does not follow.
    is_in_lambda = innermost is not None and any(
        isinstance(ancestor, ast.Lambda) for ancestor in _get_ancestors(innermost)
    )
    return None if is_in_lambda else innermost


def _get_located_children(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield from [child] if hasattr(child, "lineno") else _get_located_children(child)


def _contains_span(node: Any, start: tuple[int, int], end: tuple[int, int]) -> bool:
    return bool((node.lineno, node.col_offset) <= start and end <= (node.end_lineno, node.end_col_offset))


@functools.lru_cache(64)
def _parse_source(text: str) -> ast.Module:
    """Return the syntax tree, with a `parent` attribute on each node."""
    tree = ast.Module([], [])
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        tree = ast.parse(text)
    for parent in ast.walk(tree):
        for child in ast.iter_child_nodes(parent):
            if not isinstance(child, (ast.expr_context, ast.operator, ast.cmpop, ast.boolop, ast.unaryop)):
                vars(child)["parent"] = parent
    return tree
