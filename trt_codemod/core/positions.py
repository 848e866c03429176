"""Positions in a file's original text, and the style that inserted code follows."""

from __future__ import annotations

import ast
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

NEWLINE = re.compile(r"\r\n|\r|\n")
_INDENT = re.compile(r"[ \t\f]*")
_FIRST_INDENT = re.compile(r"[\r\n](?:def|class) [^\r\n]*:[ \t]*[\r\n]+([ \t]+)\S")


class TextEdit(NamedTuple):
    """Replaces the span from `start` to `end` by `text`. The span is empty for an insertion."""

    start: int
    end: int
    text: str


def sort_edits(*groups: Iterable[TextEdit]) -> list[TextEdit]:
    """Sort by span. Insertions at the same offset keep their order."""
    return sorted((edit for group in groups for edit in group), key=lambda edit: edit[:2])


class IndexedText:
    def __init__(self, text: str) -> None:
        self.text = text
        self.line_starts = [0, *(match.end() for match in NEWLINE.finditer(text))]

    def apply_edits(self, edits: Iterable[TextEdit], start: int, end: int) -> str:
        """Return the text from `start` to `end` with the sorted `edits`, which are inside that span."""
        fragments = []
        for edit in edits:
            fragments += [self.text[start : edit.start], edit.text]
            start = edit.end
        return "".join([*fragments, self.text[start:end]])

    def get_line(self, number: int) -> str:
        end = self.line_starts[number] if number < len(self.line_starts) else len(self.text)
        return self.text[self.line_starts[number - 1] : end]

    def get_line_number(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def get_offset(self, line: int, utf8_column: int) -> int:
        return self.line_starts[line - 1] + get_character_column(self.get_line(line), utf8_column)

    def get_line_end(self, line: int) -> int:
        """Return the offset of the line ending of `line`."""
        return self.line_starts[line - 1] + len(self.get_line(line).rstrip("\r\n"))

    def get_line_span(self, first: int, last: int) -> tuple[int, int]:
        """The span includes the last line ending."""
        return self.line_starts[first - 1], self.line_starts[last - 1] + len(self.get_line(last))

    def is_blank(self, line: int) -> bool:
        """Return False if `line` is out of range."""
        return 0 < line <= len(self.line_starts) and bool(self.get_line(line)) and not self.get_line(line).strip()

    def get_segment(self, node: ast.expr | ast.stmt | ast.keyword) -> str:
        start, end = self.get_span(node)
        return self.text[start:end]

    def get_span(self, node: ast.expr | ast.stmt | ast.keyword | ast.arg) -> tuple[int, int]:
        end = self.get_offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return self.get_offset(node.lineno, node.col_offset), end

    def get_next_line_start(self, statement: ast.stmt) -> int:
        """Return the start of the line that follows `statement`, or the end of the text."""
        line = statement.end_lineno or statement.lineno
        rest = self.text[self.get_span(statement)[1] : self.line_starts[line - 1] + len(self.get_line(line))]
        while rest.strip(" \t\f;\r\n") == "\\":
            line += 1
            rest = self.get_line(line)
        return self.line_starts[line - 1] + len(self.get_line(line))

    def get_indent(self, line: int) -> str:
        match = _INDENT.match(self.get_line(line))
        return match[0].rpartition("\f")[2] if match else ""

    def is_first_on_line(self, node: ast.stmt) -> bool:
        before = self.text[self.line_starts[node.lineno - 1] : self.get_span(node)[0]]
        continued = node.lineno > 1 and self.get_line(node.lineno - 1).rstrip("\r\n").endswith("\\")
        return not before.strip(" \t\f") and not continued

    def is_only_statement_on_line(self, node: ast.stmt) -> bool:
        """Return whether `node` shares its lines with nothing but a comment."""
        rest = self.text[self.get_span(node)[1] : self.get_line_end(node.end_lineno or node.lineno)].strip()
        return self.is_first_on_line(node) and rest[:1] in ("", "#")

    def get_newline(self, line: int) -> str:
        """Return the line ending of `line`, or of the previous line if it has none."""
        match = NEWLINE.search(self.get_line(line)) or NEWLINE.search(self.get_line(max(line - 1, 1)))
        return match[0] if match else "\n"

    @cached_property
    def indent_unit(self) -> str:
        """One level of indentation."""
        counts = Counter(_FIRST_INDENT.findall(f"\n{self.text}")).most_common(1)
        return str(counts[0][0]) if counts else "\t" if "\n\t" in self.text else "    "


def get_character_column(line: str, utf8_column: int) -> int:
    """`ast` counts columns in UTF-8 bytes."""
    return utf8_column if line.isascii() else len(line.encode()[:utf8_column].decode())
