"""Adds and removes imported names. ruff sorts a block that was sorted; any other block keeps its order."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from trt_codemod.core.positions import IndexedText, TextEdit
from trt_codemod.core.source import normalize_newlines, split_lines
from trt_codemod.rewriter.import_blocks import ImportNode, ModuleHeader

Sorter = Callable[[str], str | None]
"""Sorts every block of imports in a text."""

_BETWEEN_BLOCKS = "\n\n# isort: on\ndef trt_codemod_separator(): ...\n"
_SEPARATOR = re.compile(r"# isort: on\ndef trt_codemod_separator.*\n")
_FUTURE, _STANDARD, _THIRD_PARTY, _FIRST_PARTY, _RELATIVE = range(5)


class NewImport(NamedTuple):
    module: str
    """With the dots of a relative import."""
    name: str = ""
    """Empty for `import module`."""
    alias: str = ""
    is_first_party: bool = False
    """The module belongs to the user's project."""
    is_unused: bool = False
    """Only a pickle or another file uses it, so it needs a `noqa` comment."""

    @property
    def alias_text(self) -> str:
        return f"{self.name or self.module}{f' as {self.alias}' if self.alias else ''}"


class _ImportEntry(NamedTuple):
    """One statement of a block, with the comments and blank lines above it."""

    above: str
    code: str
    node: ImportNode


def get_bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def get_module_name(node: ImportNode) -> str:
    return "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else node.names[0].name


def _is_lazy(node: ImportNode) -> bool:
    """Python 3.15's `lazy import`."""
    return bool(getattr(node, "is_lazy", False))


def can_remove_name(node: ImportNode, text: IndexedText) -> bool:
    """Comments inside the statement would lose their positions."""
    return text.is_only_statement_on_line(node) and "#" not in text.get_segment(node)


class ImportEditor:
    def __init__(self, text: IndexedText, header: ModuleHeader, width: int, sort: Sorter) -> None:
        self._text = text
        self._blocks = header.blocks
        self._width = width
        self._sort = sort
        self._comments: list[TextEdit] = []

    def edit_imports(
        self, added: Sequence[NewImport], removed: Collection[str], comments: Sequence[TextEdit]
    ) -> tuple[list[TextEdit], list[str]]:
        """Return the edits to the file's imports, and the lines of a new block if it has none.

        `comments` are insertions into import statements anywhere in the file.
        """
        self._comments = list(comments)
        if not self._blocks:
            code = self._render_block([], added, ())
            return self._comments, split_lines((code and self._sort(code)) or code)
        text_edits: list[TextEdit] = []
        for block in self._blocks:
            block_imports = [new for new in added if self._select_block(new) is block]
            if block_imports or any(get_bound_name(alias) in removed for node in block for alias in node.names):
                text_edits += self._build_block_edits(block, block_imports, removed)
        return text_edits + self._comments, []

    def _select_block(self, new: NewImport) -> list[ImportNode]:
        """Code between two blocks may prepare the search path or the environment for the later one."""
        package = new.module.partition(".")[0] or new.module
        same = (b for b in self._blocks if any(get_module_name(node).partition(".")[0] == package for node in b))
        if new.is_first_party:
            same = (b for b in self._blocks if any(get_module_name(node) == new.module for node in b))
        return next(same, self._blocks[0 if package in sys.stdlib_module_names else -1])

    def _build_block_edits(
        self, block: list[ImportNode], added: list[NewImport], removed: Collection[str]
    ) -> list[TextEdit]:
        text = self._text
        first, last = block[0].lineno, block[-1].end_lineno or 0
        old_lines = [text.get_line(line) for line in range(first, last + 1)]
        old = normalize_newlines("".join(old_lines)).removesuffix("\n") + "\n"
        new = self._render_block(block, added, removed)
        both = _SEPARATOR.split(self._sort(f"{old}{_BETWEEN_BLOCKS}{new}") or "") if new else []
        if len(both) == 2 and both[0].strip("\n") == old.strip("\n"):
            new = both[1].strip("\n") + "\n"
        text_edits = []
        matcher = SequenceMatcher(None, split_lines(old), new_lines := split_lines(new), autojunk=False)
        for tag, start, end, new_start, new_end in matcher.get_opcodes():
            if tag != "equal":
                low, high = (text.line_starts[first - 1] + len("".join(old_lines[:count])) for count in (start, end))
                code = "\n" * (low > 0 and text.text[low - 1] not in "\r\n") + "".join(new_lines[new_start:new_end])
                text_edits.append(TextEdit(low, high, code.replace("\n", text.get_newline(first))))
        return text_edits

    def _render_block(self, block: list[ImportNode], added: Sequence[NewImport], removed: Collection[str]) -> str:
        """Return the new text of `block`. ruff does not sort an unsorted block, so names are inserted in order."""
        mergeable = [new for new in added if new.name and not new.alias and not new.is_unused]
        entries, above = [], ""
        for entry in self._split_entries(block):
            node, module = entry.node, get_module_name(entry.node)
            names = [ast.unparse(alias) for alias in node.names if get_bound_name(alias) not in removed]
            if isinstance(node, ast.ImportFrom) and "*" not in names and self._can_reformat(entry):
                for new in [new for new in mergeable if new.module == module]:
                    names.insert(next((n for n, name in enumerate(names) if name > new.name), len(names)), new.name)
                    mergeable.remove(new)
                    added = [other for other in added if other != new]
            # The lines above a removed statement move to the next one, and two section separators merge.
            above = entry.above if not above.strip() and entry.above.startswith("\n") else above + entry.above
            if names:
                same = names == list(map(ast.unparse, node.names))
                entries.append(_ImportEntry(above, entry.code if same else self._render_entry(entry, names), node))
                above = ""
        first_party_packages = {new.module.partition(".")[0] for new in added if new.is_first_party}
        # An import below other code has this `noqa` code, and new imports in its block need it too.
        noqa_code = "E402" if any("E402" in entry.code for entry in entries) else ""
        for code in self._format_statements(added, noqa_code):
            _insert_entry(entries, code, first_party_packages)
        trailing = above if above.strip() else ""
        return "".join([*(entry.above + entry.code for entry in entries), trailing]).lstrip("\n")

    def _split_entries(self, block: list[ImportNode]) -> Iterator[_ImportEntry]:
        text, offset = self._text, None
        for node in block:
            start, end = text.get_line_span(node.lineno, node.end_lineno or node.lineno)
            above = "" if offset is None else normalize_newlines(text.text[offset:start])
            code = text.text[start:end]
            for comment in [edit for edit in reversed(self._comments) if start <= edit.start < end]:
                code = code[: comment.start - start] + comment.text + code[comment.start - start :]
                self._comments.remove(comment)
            yield _ImportEntry(above, normalize_newlines(code).removesuffix("\n") + "\n", node)
            offset = end

    def _can_reformat(self, entry: _ImportEntry) -> bool:
        """Return whether `entry` has no comment, and is on one line or has a line for each name."""
        return "#" not in entry.code and entry.code.count("\n") in (1, len(entry.node.names) + 2)

    def _render_entry(self, entry: _ImportEntry, names: list[str]) -> str:
        comment = entry.code[len(normalize_newlines(self._text.get_segment(entry.node))) :].rstrip("\n")
        prefix = "lazy " * _is_lazy(entry.node)
        if isinstance(entry.node, ast.Import):
            return f"{prefix}import {', '.join(names)}{comment}\n"
        return self._format_from_import(
            f"{prefix}from {get_module_name(entry.node)}", names, comment, exploded=entry.code.count("\n") > 1
        )

    def _format_from_import(self, clause: str, names: Sequence[str], comment: str, exploded: bool = False) -> str:
        line = f"{clause} import {', '.join(names)}"
        if len(line) <= self._width and not exploded:
            return f"{line}{comment}\n"
        listed = "".join(f"{self._text.indent_unit}{name},\n" for name in names)
        return f"{clause} import ({comment}\n{listed})\n"

    def _format_statements(self, added: Iterable[NewImport], code: str) -> Iterator[str]:
        groups: dict[tuple[str, bool, str], list[str]] = {}
        for new in sorted(added):
            if new.name:
                groups.setdefault((new.module, new.is_unused, new.alias), []).append(new.alias_text)
            else:
                yield f"import {new.alias_text}{_format_noqa(code)}\n"
        for (module, is_unused, _), names in groups.items():
            yield self._format_from_import(f"from {module}", names, _format_noqa(code, "F401" * is_unused))


def _format_noqa(*codes: str) -> str:
    return f"  # noqa: {', '.join(filter(None, codes))}" if any(codes) else ""


def _get_sort_key(node: ImportNode, first_party_packages: Collection[str]) -> tuple[int, bool, int, str]:
    """isort's order: by section, then `import` before `from`, then by module."""
    module = get_module_name(node)
    package = module.partition(".")[0]
    section = (
        _STANDARD
        if package in sys.stdlib_module_names
        else _FIRST_PARTY
        if package in first_party_packages
        else _THIRD_PARTY
    )
    section = _FUTURE if package == "__future__" else section if package else _RELATIVE
    return section, isinstance(node, ast.ImportFrom), -getattr(node, "level", 0), module.lower()


def _insert_entry(entries: list[_ImportEntry], code: str, first_party_packages: Collection[str]) -> None:
    node = ast.parse(code).body[0]
    assert isinstance(node, ImportNode)
    sort_key, sort_keys = (
        _get_sort_key(node, first_party_packages),
        [_get_sort_key(entry.node, first_party_packages) for entry in entries],
    )
    peers = [index for index, other in enumerate(sort_keys) if other[0] == sort_key[0]]
    if peers:
        index = next((index for index in peers if sort_keys[index] > sort_key), peers[-1] + 1)
    else:
        index = max((index + 1 for index, other in enumerate(sort_keys) if other[0] < sort_key[0]), default=0)
    separator = "\n" if index and not peers else ""
    if index < len(entries):
        following = entries[index]
        if not peers:
            entries[index] = following._replace(above="\n" + following.above.lstrip("\n"))
        elif index in peers and following.above.startswith("\n"):  # The separator stays above the section.
            separator, entries[index] = "\n", following._replace(above=following.above[1:])
    entries.insert(index, _ImportEntry(separator, code, node))
