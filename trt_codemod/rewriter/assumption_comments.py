"""Writes the assumption of each fix that restricts the inputs as a comment on the edited line."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from trt_codemod.core.available_fix import AvailableFix
from trt_codemod.core.logical_lines import LogicalLine, split_logical_lines
from trt_codemod.core.positions import IndexedText, TextEdit
from trt_codemod.rewriter.splice import AppliedEdit, get_edit_span

_PREFIX = "# export assumes: "


def build_assumption_comments(
    text: IndexedText,
    available_fixes: Iterable[AvailableFix],
    applied: Iterable[AppliedEdit],
    edits: Sequence[TextEdit],
) -> list[TextEdit]:
    """Return insertions that overlap none of `edits`. A fix that is not in `applied` gets no comment."""
    applied_edits = {item.edit for item in applied}
    fixes = [
        available_fix.fix
        for available_fix in available_fixes
        if available_fix.fix.restricts_inputs and available_fix.fix.edit in applied_edits
    ]
    if not fixes:
        return []
    commentable_lines = [
        (text.get_line_end(line), line, statement)
        for statement in split_logical_lines(text.text)
        for line in statement.commentable_lines
    ]
    insertions = []
    for fix in fixes:
        edit_end = get_edit_span(fix.edit, text)[1]
        line, statement = next(
            (line, statement)
            for offset, line, statement in commentable_lines
            if offset >= edit_end and not any(edit.start < offset < edit.end for edit in edits)
        )
        comment = _PREFIX + " ".join((fix.short_assumption or fix.assumes).split())
        if not any(comment in token.string for token in (*statement.leading_comments, *statement.inline_comments)):
            insertions.append(_insert_comment(text, statement, line, comment, edits))
    return list(dict.fromkeys(insertions))


def _insert_comment(
    text: IndexedText, statement: LogicalLine, line: int, comment: str, edits: Sequence[TextEdit]
) -> TextEdit:
    if not any(token.start[0] == line and "# type:" in token.string for token in statement.inline_comments):
        return TextEdit(text.get_line_end(line), text.get_line_end(line), f"  {comment}")
    # mypy requires `# type: ignore` first on its line and TorchScript requires it last, so `comment` goes above.
    offset = text.line_starts[statement.first_line - 1]
    first_line = text.get_line_number(
        min((edit.start for edit in edits if edit.start < offset < edit.end), default=offset)
    )
    offset = text.line_starts[first_line - 1]
    return TextEdit(offset, offset, f"{text.get_indent(first_line)}{comment}{text.get_newline(first_line)}")
