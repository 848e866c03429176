"""Maps lines between two versions of a file."""

import ast
import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from trt_codemod.codemods.emit.registry import find_helper_result
from trt_codemod.core.source import split_lines
from trt_codemod.verifier.sources.line_mapping import (
    get_line_range,
    list_functions,
    list_statement_spans,
    try_parse_module,
)

_CAPTURE_TEST = re.compile(r"_is_exported_*\(\)($| and )|\w+\.jit\.is_scripting\(\) or _route_*\(\) != 'eager'$")
"""Matches the condition of a block that only a capture runs. The route's comparison checks such a block."""


@dataclass
class SourceChange:
    path: Path
    old: str = field(repr=False)
    new: str = field(repr=False)

    @cached_property
    def _opcodes(self) -> list[tuple[str, int, int, int, int]]:
        # Without indentation, so that a block that only moved under an `if` still matches.
        old, new = ([line.strip() for line in split_lines(text)] for text in (self.old, self.new))
        return list(SequenceMatcher(None, old, new, autojunk=False).get_opcodes())

    @cached_property
    def unchanged_lines(self) -> dict[int, int]:
        """Maps each unchanged line of the new text to its line in the old text."""
        equal_blocks = [(old, new, end - old) for tag, old, end, new, _ in self._opcodes if tag == "equal"]
        pairs = {new + offset: old + offset for old, new, count in equal_blocks for offset in range(1, count + 1)}
        return {new: old for new, old in pairs.items() if new not in self.helper_lines}

    @cached_property
    def helper_lines(self) -> set[int]:
        """The lines of a new file, of emitted helpers, and of other new private functions."""
        if not self.old:
            return set(range(1, len(split_lines(self.new)) + 1))
        old_names = {node.name for node in try_parse_module(self.old).body if isinstance(node, ast.FunctionDef)}
        private = [
            function
            for function in try_parse_module(self.new).body
            if isinstance(function, ast.FunctionDef) and function.name.startswith("_")
        ]
        helpers = [
            function
            for function in private
            if function.name not in old_names or find_helper_result(function.name, ast.get_docstring(function) or "")
        ]
        return {line for node in helpers for line in get_line_range(node)}

    def map_to_old_line(self, line: int) -> int | None:
        """Return None for a line inside a helper."""
        if line in self.helper_lines:
            return None
        if line in self.unchanged_lines:
            return self.unchanged_lines[line]
        for _, start, end, new_start, new_end in self._opcodes:
            if new_start < line <= new_end:
                return max(1, min(start + line - new_start, max(end, start + 1)))
        return None

    def map_to_new_line(self, line: int) -> int:
        for _, start, end, new_start, new_end in self._opcodes:
            if start < line <= end:
                return max(1, min(new_start + line - start, max(new_end, new_start + 1)))
        return line

    def find_edits(self) -> dict[range, int]:
        """Map the lines of each changed statement of a function in the new text to its line in the old text."""
        functions = list_functions(self.new)
        bodies = {
            line for node in functions for line in get_line_range(node) if line >= node.body[0].lineno
        } - self.helper_lines
        branches = (node for node in ast.walk(try_parse_module(self.new)) if isinstance(node, ast.If))
        captured = (node.body for node in branches if _CAPTURE_TEST.match(ast.unparse(node.test)))
        bodies -= {line for body in captured for statement in body for line in get_line_range(statement)}
        changed = [
            span for span in list_statement_spans(self.new) if any(line not in self.unchanged_lines for line in span)
        ]
        return {span: self.map_to_old_line(span.start) or span.start for span in changed if span.start in bodies}
