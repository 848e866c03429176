"""The header of a module: its import blocks, and the insertion point for helpers."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from itertools import groupby

from trt_codemod.analysis.index.module_summary import Module, parse_source
from trt_codemod.analysis.syntax import queries
from trt_codemod.core.positions import IndexedText, TextEdit

ImportNode = ast.Import | ast.ImportFrom


class ModuleHeader:
    """The statements above the first function or class."""

    def __init__(self, module: Module, text: IndexedText, first_edit: int | None = None) -> None:
        """Helpers are inserted above the line `first_edit`, even if no definition precedes it."""
        self._text = text
        line = module.first_definition_line
        self._precedes_definition = text.get_line(line).startswith(("def ", "class ", "async ", "@"))
        if self._precedes_definition:  # As in nearly every file, so the rest need not be parsed.
            self.statements = parse_source("".join(f"{source}\n" for source in module.lines[: line - 1])).body
            self._next_line: int | None = line
            return
        body, self._next_line = parse_source(module.text).body, None
        for index, statement in enumerate(body):
            self._precedes_definition = isinstance(statement, queries.DEFINITIONS)
            if self._precedes_definition or (first_edit is not None and (statement.end_lineno or 0) >= first_edit):
                body, self._next_line = body[:index], get_first_line(statement, text)
                break
        self.statements = body

    @property
    def imports(self) -> list[ImportNode]:
        return [statement for statement in self.statements if isinstance(statement, ImportNode)]

    @property
    def blocks(self) -> list[list[ImportNode]]:
        """Runs of consecutive imports, without those that share a line with another statement."""
        runs = groupby(
            self.statements, lambda node: isinstance(node, ImportNode) and self._text.is_only_statement_on_line(node)
        )
        return [[node for node in run if isinstance(node, ImportNode)] for are_imports, run in runs if are_imports]

    def insert_after_header(self, imports: Sequence[str], definitions: Sequence[str]) -> list[TextEdit]:
        """Insert `imports` as a new block, and `definitions`, after the header. Their lines end in LF."""
        return [
            *self._insert_import_block(imports),
            *self._insert_definitions(definitions, self._find_anchor_line(), bool(imports)),
        ]

    def append_to_file(self, imports: Sequence[str], definitions: Sequence[str]) -> list[TextEdit]:
        """Like `insert_after_header`, but append `definitions` to the file."""
        return [
            *self._insert_import_block(imports),
            *self._insert_definitions(definitions, self._get_end_line(), False),
        ]

    def _insert_import_block(self, imports: Sequence[str]) -> list[TextEdit]:
        """Insert `imports` below the rest of the header, after one blank line."""
        if not imports:
            return []
        line = self._find_anchor_line()
        blank_count = self._count_blank_lines_above(line)
        above = "\n" * (line - blank_count > 1)
        below = "\n" * (0 if self._next_line is None else max(2 - blank_count, 0))
        return [self._insert_at_line(line - blank_count, above + "".join(imports) + below)]

    def _insert_definitions(self, definitions: Sequence[str], line: int, follow_new_block: bool) -> list[TextEdit]:
        if not definitions:
            return []
        blank_count, is_last = (
            self._count_blank_lines_above(line),
            line == self._get_end_line() and not self._text.get_line(line),
        )
        reuses_blank_lines = not is_last and (
            follow_new_block or line - blank_count == 1 or (blank_count and self._precedes_definition)
        )
        above = "\n" * (0 if reuses_blank_lines else max(2 - blank_count, 0))
        return [self._insert_at_line(line, above + "\n\n".join(definitions) + "\n\n" * (not is_last))]

    def _count_blank_lines_above(self, line: int) -> int:
        return next(count for count in range(line) if not self._text.is_blank(line - 1 - count))

    def _insert_at_line(self, line: int, code: str) -> TextEdit:
        text = self._text
        offset = text.line_starts[line - 1]
        return TextEdit(offset, offset, code.replace("\n", text.get_newline(max(line - 1, 1))))

    def _get_end_line(self) -> int:
        """Return the line after the last. An insertion there requires a text that ends in a line break."""
        return len(self._text.line_starts)

    def _find_anchor_line(self) -> int:
        """Return the first line of the first definition, with its leading comments, or the line after the last."""
        text = self._text
        if self._next_line is None:
            return self._get_end_line()
        line = self._next_line
        # The first two lines may hold a shebang and a coding cookie.
        lower_bound = max([2, *(node.end_lineno or 0 for node in self.statements)])
        while line - 1 > lower_bound and text.get_line(line - 1).startswith("#"):
            line -= 1
        return line


def get_first_line(statement: ast.stmt, text: IndexedText) -> int:
    """Include the decorators, whose `@` may be on a line above the expression."""
    decorators = getattr(statement, "decorator_list", None)
    line: int = decorators[0].lineno if decorators else statement.lineno
    while decorators and line > 1 and not text.get_line(line).lstrip().startswith("@"):
        line -= 1
    return line
