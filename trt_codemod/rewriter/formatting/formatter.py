"""Formats edited statements and new helpers as the project's formatter would, with one run of ruff for a file.

Statements are formatted independently, so ruff gets only the edited ones, at their nesting depth, and their originals.
If ruff changes the original too, the author does not format this code, and the statement keeps its bytes.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from trt_codemod.analysis.index.module_summary import parse_source
from trt_codemod.core.positions import IndexedText, TextEdit, sort_edits
from trt_codemod.core.source import normalize_newlines
from trt_codemod.rewriter.formatting.line_wrapping import wrap_calls
from trt_codemod.rewriter.formatting.ruff import RuffRunner

_SEPARATOR = "trt_codemod_separator\n"
_SEPARATORS = re.compile(f"^{_SEPARATOR}", re.MULTILINE)


class _Region(NamedTuple):
    """The lines of a simple statement or of a block's header, from the first token to the end of the last line."""

    start: int
    end: int
    opens_block: bool


class _EditedRegion(NamedTuple):
    region: _Region
    edits: list[TextEdit]
    indent: str
    old: str
    new: str
    """Both start with `indent`, and have LF between their lines."""


def format_edits(
    text: IndexedText,
    edits: Sequence[TextEdit],
    statements: Iterable[tuple[ast.stmt, ast.stmt]],
    definitions: Sequence[str],
    ruff: RuffRunner,
    width: int,
) -> tuple[list[TextEdit], list[str]]:
    """Return `edits` and the top-level `definitions`, formatted.

    `edits` are sorted. `statements` has the first and the last statement that each fix edits.
    """
    edited = [
        entry for region in _merge_regions(text, statements) if (entry := _apply_region_edits(text, region, edits))
    ]
    fragments = [_add_context(code, entry, text.indent_unit) for entry in edited for code in (entry.old, entry.new)]
    formatted = _format_fragments([*fragments, *definitions], ruff, text.indent_unit)
    replaced = {edit for entry in edited for edit in entry.edits}
    result = [edit for edit in edits if edit not in replaced]
    for index, entry in enumerate(edited):
        old, new = formatted[2 * index : 2 * index + 2]
        if new is not None and old is not None and old == fragments[2 * index]:
            code = _strip_context(new, entry, text.indent_unit)
        else:
            code = _wrap_edited_calls(text, entry, width)
        result += entry.edits if code == entry.new else [_build_minimal_edit(text, entry, code)]
    formatted_definitions = [new or old for new, old in zip(formatted[len(fragments) :], definitions, strict=True)]
    return sort_edits(result), formatted_definitions


def _merge_regions(text: IndexedText, statements: Iterable[tuple[ast.stmt, ast.stmt]]) -> list[_Region]:
    regions: list[_Region] = []
    for region in sorted(filter(None, (_find_region(text, first, last) for first, last in statements))):
        if regions and region.start < regions[-1].end:
            region = max(regions[-1], region, key=lambda candidate: candidate.end)._replace(start=regions.pop().start)
        regions.append(region)
    return regions


def _find_region(text: IndexedText, first: ast.stmt, last: ast.stmt) -> _Region | None:
    end = last.end_lineno or last.lineno
    body = getattr(last, "body", None)
    if body:
        if not text.is_first_on_line(body[0]):
            return None
        end = min(node.lineno for node in (body[0], *getattr(body[0], "decorator_list", ()))) - 1
        while text.get_line(end).strip()[:1] in ("", "#"):
            end -= 1
    if not text.is_first_on_line(first):
        return None
    return _Region(text.get_span(first)[0], text.get_line_end(end), bool(body))


def _apply_region_edits(text: IndexedText, region: _Region, edits: Sequence[TextEdit]) -> _EditedRegion | None:
    region_edits = [edit for edit in edits if region.start <= edit.start and edit.end <= region.end]
    indent = text.get_indent(text.get_line_number(region.start))
    old, new = text.text[region.start : region.end], text.apply_edits(region_edits, region.start, region.end)
    has_uniform_newlines = (
        normalize_newlines(old).replace("\n", text.get_newline(text.get_line_number(region.start))) == old
    )
    if not region_edits or not has_uniform_newlines:
        return None
    return _EditedRegion(
        region, region_edits, indent, indent + normalize_newlines(old), indent + normalize_newlines(new)
    )


def _build_prefix(edited: _EditedRegion, unit: str) -> str:
    """Return nested block headers up to the depth of the statement."""
    depth = len(edited.indent) // len(unit)
    prefix = "".join(f"{unit * level}if 1:\n" for level in range(depth))
    if re.match(r"\s*elif\b", edited.old):
        return f"{prefix}{edited.indent}if 1:\n{edited.indent}{unit}pass\n"
    return prefix


def _build_suffix(edited: _EditedRegion, unit: str) -> str:
    return f"\n{edited.indent}{unit}pass\n" if edited.region.opens_block else "\n"


def _add_context(code: str, edited: _EditedRegion, unit: str) -> str:
    return _build_prefix(edited, unit) + code + _build_suffix(edited, unit)


def _strip_context(fragment: str, edited: _EditedRegion, unit: str) -> str:
    return fragment.removeprefix(_build_prefix(edited, unit)).removesuffix(_build_suffix(edited, unit))


def _format_fragments(fragments: Sequence[str], ruff: RuffRunner, unit: str) -> list[str | None]:
    """Format `fragments` in one run. The result is None for each one that Python or ruff cannot parse."""
    valid = [fragment for fragment in dict.fromkeys(fragments) if _is_valid_syntax(fragment)]
    output = ruff.format_source(_SEPARATOR.join(valid), unit) if valid else None
    parts = _SEPARATORS.split(output or "")
    if output is None or len(parts) != len(valid):
        return [None] * len(fragments)
    # The formatter may put a blank line between the prefix and a `def`.
    stripped = (re.sub(r"(?<=if 1:\n)\n+", "", part, count=1).strip("\n") + "\n" for part in parts)
    results = dict(zip(valid, stripped, strict=True))
    return [results.get(fragment) for fragment in fragments]


@lru_cache(maxsize=256)  # Most files of a project get the same helpers.
def _is_valid_syntax(fragment: str) -> bool:
    try:
        parse_source(fragment)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _wrap_edited_calls(text: IndexedText, edited: _EditedRegion, width: int) -> str:
    """Wrap only the calls that the fixes wrote, as ruff would reformat the rest of an unformatted statement."""
    prefix, suffix = _build_prefix(edited, text.indent_unit), _build_suffix(edited, text.indent_unit)
    head = prefix + edited.indent + normalize_newlines(text.text[edited.region.start : edited.edits[0].start])
    tail = normalize_newlines(text.text[edited.edits[-1].end : edited.region.end]) + suffix
    fragment = prefix + edited.new + suffix
    if not _is_valid_syntax(fragment):
        return edited.new
    return _strip_context(wrap_calls(fragment, len(head), len(tail), width, text.indent_unit), edited, text.indent_unit)


def _build_minimal_edit(text: IndexedText, edited: _EditedRegion, code: str) -> TextEdit:
    """Return the smallest edit that covers the fixes and the formatting, so that other lines keep their origins."""
    region = edited.region
    old = text.text[region.start : region.end]
    new = code.removeprefix(edited.indent).replace("\n", text.get_newline(text.get_line_number(region.start)))
    head = min(_count_common_prefix(old, new), edited.edits[0].start - region.start)
    tail = min(_count_common_prefix(old[head:][::-1], new[head:][::-1]), region.end - edited.edits[-1].end)
    head -= old[:head].endswith("\r") and old[head:].startswith("\n")
    return TextEdit(region.start + head, region.end - tail, new[head : len(new) - tail])


def _count_common_prefix(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
