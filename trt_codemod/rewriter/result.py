"""A file's new text, and how its lines relate to the old ones."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from trt_codemod.core.findings import Finding
from trt_codemod.core.positions import NEWLINE, IndexedText, TextEdit
from trt_codemod.core.routes import Target


class RequiredHelper(NamedTuple):
    """A helper that a new text imports, and that the helper module must therefore define."""

    module: Path
    name: str
    targets: tuple[Target, ...]


@dataclass(frozen=True)
class Rewrite:
    text: str
    applied: list[Finding]
    remaining: list[Finding]
    lines: dict[Finding, range] = field(default_factory=dict)
    """The lines of the new text that each applied fix wrote."""
    origins: Sequence[int | None] | None = None
    """For each line of the new text, the line that it came from. None if nothing moved."""
    required_helpers: tuple[RequiredHelper, ...] = ()

    def get_original_line(self, line: int) -> int | None:
        """Return None for an inserted line, such as a line of a helper."""
        if self.origins is None:
            return line
        return self.origins[line - 1] if 0 < line <= len(self.origins) else None

    def compose_with(self, later: Rewrite) -> Rewrite:
        """Return this rewrite followed by `later`, which only refines the lines that this one wrote."""
        later_origins = later.origins or range(1, len(self.origins or ()) + 1)
        lines_by_origin: dict[int | None, list[int]] = {}
        for line, origin in enumerate(later_origins, 1):
            lines_by_origin.setdefault(origin, []).append(line)
        lines = {
            finding: range(lines_by_origin[span[0]][0], lines_by_origin.get(span[-1], lines_by_origin[span[0]])[-1] + 1)
            if span[0] in lines_by_origin
            else span
            for finding, span in self.lines.items()
        }
        origins = [None if origin is None else self.get_original_line(origin) for origin in later_origins]
        return Rewrite(
            later.text, self.applied, self.remaining, lines, origins, self.required_helpers + later.required_helpers
        )


def build_rewrite(
    old: IndexedText,
    text_edits: Sequence[TextEdit],
    offsets: dict[Finding, int],
    remaining: list[Finding],
    required_helpers: tuple[RequiredHelper, ...] = (),
) -> Rewrite:
    """`offsets` has, for each applied finding, where its edit starts in the old text."""
    origins: list[int | None] = [1]
    written: list[range] = []
    previous_end = 0
    for start, end, text in [*text_edits, (len(old.text), len(old.text), "")]:
        first, last = old.get_line_number(start), old.get_line_number(end)
        origins += range(old.get_line_number(previous_end) + 1, first + 1)
        new_line, added = len(origins), len(NEWLINE.findall(text))
        if start == end:
            origins[-1:] = [*[None] * added, first]
            written.append(range(new_line, new_line + max(added, 1)))
        elif (start, end) == (old.line_starts[first - 1], old.line_starts[last - 1]) and text[-1:] in ("", "\r", "\n"):
            origins[-1:] = [*(min(first + n, last - 1) for n in range(added)), last]
            written.append(range(new_line, new_line + max(added, 1)))
        else:
            origins += [min(first + n, last) for n in range(1, added + 1)]
            written.append(range(new_line, new_line + added + 1))
        previous_end = end
    starts = [text_edit.start for text_edit in text_edits]
    lines = {finding: written[bisect_right(starts, offset) - 1] for finding, offset in offsets.items()}
    return Rewrite(
        old.apply_edits(text_edits, 0, len(old.text)), sorted(offsets), remaining, lines, origins, required_helpers
    )
