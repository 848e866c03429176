"""Parses the unified diff of a saved patch, and rejects one that is truncated or malformed."""

import codecs
import os
import re
from collections import deque
from dataclasses import dataclass, field

from trt_codemod.core.errors import CodemodError

_COUNT_HEADER = re.compile(rb"# trt-codemod patch, hunk count: (\d+)")
_HUNK_HEADER = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_METADATA_PREFIXES = (b"#", b"diff ", b"index ", b"Index: ", b"====")
_OCTAL_ESCAPE = re.compile(rb"\\([0-3][0-7]{2})")

_NumberedLines = deque[tuple[int, bytes]]


@dataclass
class Hunk:
    start_index: int
    """The zero-based index of its first line in the original file."""
    lines: list[bytes] = field(default_factory=list)
    """Each starts with a space, `-` or `+`, and has no line ending."""


@dataclass
class FilePatch:
    name: str
    """The path relative to the directory that holds the packages, with forward slashes."""
    hunks: list[Hunk] = field(default_factory=list)


class PatchSyntaxError(CodemodError):
    """The message does not name the patch file."""


def add_patch_header(patch: bytes) -> bytes:
    """Prepend the hunk count, without which a patch that is truncated between two hunks is still a valid diff."""
    hunk_count = sum(line.startswith(b"@@ ") for line in patch.split(b"\n"))
    return patch and b"# trt-codemod patch, hunk count: %d\n%s" % (hunk_count, patch)


def parse_patch(data: bytes) -> list[FilePatch]:
    """Return the sections of `data` in order. A byte order mark and CRLF line endings do not change the result."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as Windows PowerShell redirects output
        data = data.decode("utf-16", errors="replace").encode()
    *complete_lines, last_line = data.split(b"\n")
    if last_line.startswith(b"+"):  # An incomplete context line fails the comparison with the file instead.
        raise PatchSyntaxError(f"the patch is truncated in line {len(complete_lines) + 1}")
    raw_lines = [*complete_lines, last_line] if last_line else complete_lines
    lines = deque(enumerate((line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r") for line in raw_lines), 1))
    files: list[FilePatch] = []
    expected_hunk_count = 0
    while lines:
        line_number, line = lines.popleft()
        if match := _COUNT_HEADER.fullmatch(line):
            expected_hunk_count += int(match[1])
        elif line.startswith(b"--- "):
            files.append(_parse_file(line_number, line, lines))
        # Free text, such as a commit message, may precede the first file.
        elif line.startswith((b"@@", b"+++ ")) or (files and line.strip() and not line.startswith(_METADATA_PREFIXES)):
            raise PatchSyntaxError(f"the patch is malformed: line {line_number} belongs to no hunk")
    if (hunk_count := sum(len(file.hunks) for file in files)) < expected_hunk_count:
        raise PatchSyntaxError(
            f"the patch is truncated: it has {hunk_count} of the {expected_hunk_count} hunks that its header declares"
        )
    if not files:
        raise PatchSyntaxError("not a patch that `trt-codemod repair` wrote")
    return files


def _parse_file(line_number: int, old_header: bytes, lines: _NumberedLines) -> FilePatch:
    if not lines or not lines[0][1].startswith(b"+++ "):
        raise PatchSyntaxError(f"the patch is truncated or malformed: no `+++` line follows line {line_number}")
    old_name, new_name = _parse_name(old_header), _parse_name(lines.popleft()[1])
    file = FilePatch(new_name.removeprefix("b/"))
    while lines and lines[0][1].startswith(b"@@"):
        file.hunks.append(_parse_hunk(lines))
    if not file.hunks:
        raise PatchSyntaxError(f"the patch is truncated or malformed: no hunk follows line {line_number + 1}")
    if (old_name, new_name) != (f"a/{file.name}", f"b/{file.name}") or not file.name.endswith(".py"):
        raise PatchSyntaxError(
            f"line {line_number} changes {old_name} to {new_name}; a saved patch can only edit an existing .py file, "
            "named as a/PATH and b/PATH"
        )
    return file


def _parse_name(header: bytes) -> str:
    name = header[len(b"--- ") :].partition(b"\t")[0]
    if name.startswith(b'"'):
        name = _OCTAL_ESCAPE.sub(lambda match: bytes([int(match[1], 8)]), name.strip(b'"'))
    return os.fsdecode(name)


def _parse_hunk(lines: _NumberedLines) -> Hunk:
    header_number, header = lines.popleft()
    if (match := _HUNK_HEADER.match(header)) is None:
        raise PatchSyntaxError(f"the patch is truncated or malformed: line {header_number} is not a hunk header")
    start, old_count, new_count = map(int, match.groups(b"1"))
    hunk = Hunk(max(start - 1, 0) if old_count else start)
    while old_count or new_count:
        if not lines:
            raise PatchSyntaxError(f"the patch is truncated in the hunk that starts at line {header_number}")
        line_number, line = lines.popleft()
        line = line or b" "  # An editor may strip the space from an empty context line.
        old_count -= line.startswith((b" ", b"-"))
        new_count -= line.startswith((b" ", b"+"))
        if not line.startswith((b" ", b"-", b"+")) or min(old_count, new_count) < 0:
            raise PatchSyntaxError(
                f"the patch is malformed: line {line_number} does not match the hunk header at line {header_number}"
            )
        hunk.lines.append(line)
        if lines and lines[0][1].startswith(b"\\"):  # "\ No newline at end of file"
            lines.popleft()
    return hunk
