"""Maps findings to their lines in a rewritten text."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace

from trt_codemod.core.findings import Finding
from trt_codemod.core.source import split_lines
from trt_codemod.rewriter.result import Rewrite


def _map_unchanged_lines(rewrite: Rewrite) -> list[tuple[int, int]]:
    """Return the sorted pairs of an original line number and its new line number."""
    origins = ((rewrite.get_original_line(new), new) for new in range(1, len(split_lines(rewrite.text)) + 1))
    return sorted((old, new) for old, new in origins if old is not None)


def relocate_findings(findings: Iterable[Finding], rewrite: Rewrite) -> list[Finding]:
    """Return `findings` with their line numbers in `rewrite.text`."""
    pairs: list[tuple[int, int]] = []
    result = []
    for finding in findings:
        if lines := rewrite.lines.get(finding):
            line = lines[0]
        else:
            pairs = pairs or _map_unchanged_lines(rewrite)
            index = bisect_left(pairs, (finding.line, 0))
            if index < len(pairs) and pairs[index][0] == finding.line:
                line = pairs[index][1]
            else:  # Another fix replaced the line, so use the line after the last unchanged one.
                line = pairs[index - 1][1] + 1 if index else 1
        result.append(replace(finding, line=line, end_line=finding.end_line + line - finding.line))
    return result
