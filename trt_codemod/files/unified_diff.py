"""Unified diffs that `git apply` and `patch -p1` accept."""

import io
import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from pathlib import Path


def build_file_patch(name: str, before: bytes | None, after: bytes) -> bytes:
    """Return the patch for one file, in the file's encoding. `before` is None for a new file.

    There is no `diff --git` line: with one, git reads names from the top of the
    repository, and in a subdirectory skips the patch silently.
    """
    if before == after:
        return b""
    # git ends a line at LF alone.
    body = generate_hunks(io.BytesIO(before or b"").readlines(), io.BytesIO(after).readlines())
    lines = (line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in body)
    old_name = b"/dev/null" if before is None else _quote_file_name("a/" + name)
    return b"--- %s\n+++ %s\n" % (old_name, _quote_file_name("b/" + name)) + b"".join(lines)


def generate_hunks(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[bytes]:
    """Yield the lines of a unified diff, without the file names."""
    for group in _AnchoredMatcher(old, new).get_grouped_opcodes():
        yield b"@@ -%s +%s @@\n" % (_format_range(group[0][1], group[-1][2]), _format_range(group[0][3], group[-1][4]))
        for tag, start, end, new_start, new_end in group:
            yield from ((b" " if tag == "equal" else b"-") + line for line in old[start:end])
            if tag != "equal":
                yield from (b"+" + line for line in new[new_start:new_end])


def find_patch_directory(files: Sequence[Path]) -> Path:
    """Return the base directory for a patch of the real paths `files`. git rejects `..` and absolute names."""
    if all(file.is_relative_to(Path.cwd()) for file in files):
        return Path.cwd()
    common = Path(os.path.commonpath([file.parent for file in files]))
    return next((directory for directory in (common, *common.parents) if (directory / ".git").exists()), common)


def _format_range(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + 1 if end > start else start, end - start)


def _quote_file_name(name: str) -> bytes:
    raw = os.fsencode(name)
    special = {byte for byte in raw if byte < 0x20 or byte > 0x7E or byte in b'"\\'}
    if special:
        return b'"%s"' % b"".join(b"\\%03o" % byte if byte in special else bytes([byte]) for byte in raw)
    return raw + b"\t" if b" " in raw else raw


class _AnchoredMatcher(SequenceMatcher[bytes]):
    """Runs difflib only between lines that are unique in both texts, as it takes quadratic time on a long file."""

    def __init__(self, old: Sequence[bytes], new: Sequence[bytes]) -> None:
        super().__init__(None, old, new)
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        blocks = [Match(0, 0, 0)]
        start = new_start = 0
        for end, new_end in (*_find_anchors(old, new), (len(old), len(new))):
            left, right = old[start:end], new[new_start:new_end]
            matches = (
                [Match(0, 0, len(left))] if left == right else SequenceMatcher(None, left, right).get_matching_blocks()
            )
            for block in matches:
                last = blocks[-1]
                if (last.a + last.size, last.b + last.size) == (start + block.a, new_start + block.b):
                    blocks[-1] = last._replace(size=last.size + block.size)
                elif block.size:
                    blocks.append(Match(start + block.a, new_start + block.b, block.size))
            start, new_start = end, new_end
        return [*blocks, Match(len(old), len(new), 0)]


def _find_anchors(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """Return the longest common subsequence of the unique lines, as index pairs."""
    old_counts, new_counts = Counter(old), Counter(new)
    new_index = {line: index for index, line in enumerate(new) if new_counts[line] == 1 == old_counts[line]}
    old_index: dict[int, int] = {}
    previous: dict[int, int | None] = {}
    tails: list[int] = []
    for index, line in enumerate(old):
        if (position := new_index.get(line)) is not None:
            length = bisect_left(tails, position)
            old_index[position], previous[position] = index, tails[length - 1] if length else None
            tails[length : length + 1] = [position]
    pairs = []
    successor = tails[-1] if tails else None
    while successor is not None:
        pairs.append((old_index[successor], successor))
        successor = previous[successor]
    return pairs[::-1]
