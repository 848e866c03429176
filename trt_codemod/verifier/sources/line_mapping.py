"""Maps line numbers to the statements and definitions that contain them."""

import ast
import contextlib
from functools import lru_cache

from trt_codemod.core.source import normalize_newlines

Definition = ast.ClassDef | ast.FunctionDef


@lru_cache(64)
def list_statement_spans(text: str) -> list[range]:
    """Return the line range of each statement except docstrings. For a compound statement, that of its header."""
    spans = []
    for node in ast.walk(try_parse_module(text)):
        if isinstance(node, ast.stmt) and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            body = getattr(node, "body", None)
            spans.append(range(node.lineno, max(node.lineno + 1, body[0].lineno)) if body else get_line_range(node))
    return sorted(spans, key=lambda span: span.start)


def get_line_range(node: ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def try_parse_module(text: str) -> ast.Module:
    # A version that does not parse fails when it is imported, with its line.
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        return ast.parse(normalize_newlines(text))
    return ast.Module([], [])


def find_statement_span(text: str, line: int) -> range:
    """Return the lines of the innermost statement that contains `line`, or only `line` if there is none."""
    return next((span for span in reversed(list_statement_spans(text)) if line in span), range(line, line + 1))


def find_function_span(text: str, line: int) -> range:
    """Return the lines of the innermost function that contains `line`, or only `line` if there is none."""
    functions = [node for node in find_enclosing_definitions(text, line) if isinstance(node, ast.FunctionDef)]
    return get_line_range(functions[-1]) if functions else range(line, line + 1)


def find_enclosing_definitions(text: str, line: int) -> list[Definition]:
    """Return the classes and functions that enclose `line`, outermost first."""
    return [node for node in _list_definitions(text) if line in get_line_range(node)]


def list_functions(text: str) -> list[ast.FunctionDef]:
    return [node for node in _list_definitions(text) if isinstance(node, ast.FunctionDef)]


@lru_cache(64)
def _list_definitions(text: str) -> list[Definition]:
    return [node for node in ast.walk(try_parse_module(text)) if isinstance(node, (ast.ClassDef, ast.FunctionDef))]


def get_first_line(function: ast.FunctionDef) -> int:
    """Return the line of the first decorator or else of `def`, like `co_firstlineno`."""
    return function.decorator_list[0].lineno if function.decorator_list else function.lineno
