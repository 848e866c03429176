"""Wraps the long lines that ruff cannot: a helper's docstring and comments, and a fix in an unformatted statement."""

from __future__ import annotations

import ast
import textwrap

from trt_codemod.analysis.index.module_summary import parse_source
from trt_codemod.core.positions import IndexedText

_MIN_COMMENT_WIDTH = 20


def wrap_documentation(definition: str, width: int) -> str:
    """Return the helper `definition` with its docstring and comments wrapped to `width`."""
    signature, docstring, body = definition.split('"""', 2)
    signature, _, indent = signature.rpartition("\n")
    docstring = f'{indent}"""{docstring}"""'
    if not _fits_width(docstring, width):
        docstring = "\n\n".join(_fill_paragraph(paragraph, indent, width) for paragraph in docstring.split("\n\n"))
    lines = [line if _fits_width(line, width) else _move_comment_above(line, width) for line in body.split("\n")[1:]]
    return "\n".join([signature, docstring, *lines])


def _move_comment_above(line: str, width: int) -> str:
    code, separator, comment = line.partition("# ")
    if not separator:
        return line
    indent = line[: len(line) - len(line.lstrip())]
    return f"{_fill_paragraph(comment, f'{indent}# ', width)}\n{code}".rstrip()


def _fits_width(text: str, width: int) -> bool:
    return all(len(line.expandtabs(4)) <= width for line in text.split("\n"))


def _fill_paragraph(paragraph: str, prefix: str, width: int) -> str:
    available_width = max(width - len(prefix.expandtabs(4)), _MIN_COMMENT_WIDTH)
    lines = textwrap.wrap(" ".join(paragraph.split()), available_width, break_long_words=False, break_on_hyphens=False)
    return "\n".join(prefix + line for line in lines)


def wrap_calls(code: str, head: int, tail: int, width: int, unit: str) -> str:
    """Wrap calls and lists on long lines. The first `head` and the last `tail` characters are preserved."""
    while not _fits_width(code, width):
        text = IndexedText(code)
        candidates = [
            (start, -end, parts)
            for node in ast.walk(parse_source(code))
            if isinstance(node, ast.Call | ast.List) and node.lineno == node.end_lineno
            if not _fits_width(text.get_line(node.lineno).rstrip("\n"), width)
            for start, end in [text.get_span(node)]
            if head <= start and end <= len(code) - tail and (parts := _split_arguments(text, node))
        ]
        if not candidates:
            break
        # The longest call on a line is the outermost one.
        start, negated_end, parts = min(candidates, key=lambda candidate: candidate[0] + candidate[1])
        indent, closing = text.get_indent(text.get_line_number(start)), -negated_end - 1
        lines = [", ".join(parts[1:])]
        if not _fits_width(indent + unit + lines[0], width):
            lines = [f"{part}," for part in parts[1:]]
        arguments = "".join(f"\n{indent}{unit}{line}" for line in lines)
        code = f"{code[:start]}{parts[0]}{arguments}\n{indent}{code[closing:]}"
    return code


def _split_arguments(text: IndexedText, node: ast.Call | ast.List) -> list[str]:
    """Return the text up to the opening bracket, then each argument; nothing unless these reproduce `node`."""
    items: list[ast.expr | ast.keyword] = [*node.args, *node.keywords] if isinstance(node, ast.Call) else [*node.elts]
    if not items or any(isinstance(item, ast.GeneratorExp) for item in items):
        return []
    source = text.get_segment(node)
    opening = f"{text.get_segment(node.func)}(" if isinstance(node, ast.Call) else "["
    parts = [text.get_segment(item) for item in items]
    return [opening, *parts] if source[:-1] == opening + ", ".join(parts) else []
