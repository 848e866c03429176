"""Applies selected fixes to one file, repeating until no new fix appears."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from trt_codemod.analysis.index.module_summary import Function, parse_source
from trt_codemod.core.available_fix import AvailableFix, HelperUpgrade
from trt_codemod.core.errors import SourceError
from trt_codemod.core.findings import Finding
from trt_codemod.core.source import normalize_newlines
from trt_codemod.rewriter.patcher import Patcher, ProjectFile
from trt_codemod.rewriter.result import Rewrite

_MAX_PASSES = 8
_RECURSION_LIMIT = 4000
_TOO_DEEP = "nested too deeply to analyse"


@contextmanager
def translate_parse_errors(path: Path) -> Iterator[None]:
    """Raise the recursion limit, and convert syntax and recursion errors to a SourceError for `path`."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    except SyntaxError as error:
        raise SourceError(str(path), f"syntax error: {error.msg}", error.lineno) from error
    except (RecursionError, MemoryError) as error:
        raise SourceError(str(path), _TOO_DEEP) from error
    finally:
        sys.setrecursionlimit(limit)


class FileAnalysis:
    """The findings in one file, and their fixes."""

    def __init__(
        self,
        file: ProjectFile,
        findings: Mapping[Finding, AvailableFix | HelperUpgrade | None],
        unsafe_fixes: bool,
        patcher: Patcher,
        analyse_rewrite: Callable[[Rewrite, set[int] | None], FileAnalysis],
        dependencies: Iterable[Function] = (),
        has_runtime_facts: bool = False,
    ) -> None:
        self.dependencies = frozenset((str(function.module.path), function.first_line) for function in dependencies)
        """The functions in other files that the findings depend on, each as its path and first line."""
        self._has_runtime_facts = has_runtime_facts
        """Later passes lack the runtime facts, and would report violations that those disproved."""
        self.findings = sorted(findings, key=_get_sort_key)
        self._file = file
        self._patcher = patcher
        self._available_fixes = findings
        self._analyse_rewrite = analyse_rewrite
        self._allowed_tiers = ("safe", "unsafe") if unsafe_fixes else ("safe",)

    def apply_fixes(
        self, selected: Iterable[Finding] | None = None, *, shared: bool = False, layout: bool = True
    ) -> Rewrite:
        """Apply the fixes of `selected`, by default all that the options allow, and then the fixes that those expose.

        If some fixes are declined, or runtime facts were used, later passes check only the lines that the fixes wrote.

        With `shared`, the caller will add the result's required helpers to the helper module. Otherwise the new text
        needs no change to another file. Without `layout`, ruff does not run, which affects only the formatting.
        """
        allowed = {finding for finding in self.findings if finding.fix in self._allowed_tiers}
        requested = allowed if selected is None else set(selected)
        declined = {(finding.rule, finding.line) for finding in allowed - requested}
        result = self._run_fix_pass(requested, shared, layout)
        if not result.applied:
            return result
        for _ in range(_MAX_PASSES):
            written = {line for lines in result.lines.values() for line in lines}
            try:
                reanalysis = self._analyse_rewrite(result, written if declined or self._has_runtime_facts else None)
            except SourceError:  # The analysis parses the text, so a valid rewrite needs no separate validation.
                self._validate_syntax(result)
                raise
            uncovered = {
                finding: origin
                for finding in reanalysis.findings
                if (finding.rule, origin := result.get_original_line(finding.line)) not in declined
                if finding.line in written or not (declined or self._has_runtime_facts)
            }
            new = {finding for finding in uncovered if finding.fix in self._allowed_tiers}
            later = reanalysis._run_fix_pass(new, shared, layout)
            fixed = set(later.applied)
            result = _merge_uncovered_findings(result.compose_with(later) if fixed else result, uncovered, fixed)
            if not fixed:
                return result
        self._validate_syntax(result)
        return result

    def find_enclosing_functions(self, findings: Iterable[Finding]) -> frozenset[tuple[str, int]]:
        """Return the functions that contain `findings`, in the format of `dependencies`."""
        lines = {finding.line for finding in findings}
        return frozenset(
            (str(self._file.module.path), function.first_line)
            for function in self._file.module.functions
            if not lines.isdisjoint(range(function.first_line, function.last_line + 1))
        )

    def _run_fix_pass(self, requested: set[Finding], shared: bool, layout: bool) -> Rewrite:
        available_fixes = {
            finding: available_fix
            for finding, available_fix in self._available_fixes.items()
            if available_fix and finding in requested
        }
        remaining = [finding for finding in self.findings if finding not in available_fixes]
        if not available_fixes:
            return Rewrite(self._file.text, [], remaining)
        with translate_parse_errors(self._file.path):
            return self._patcher.apply_fixes(self._file, available_fixes, remaining, shared, layout)

    def _validate_syntax(self, result: Rewrite) -> None:
        with translate_parse_errors(self._file.path):
            try:
                parse_source(normalize_newlines(result.text))
            except SyntaxError as error:
                message = f"left unchanged, as its rewrite is not valid: {error.msg}"
                raise SourceError(str(self._file.path), message, result.get_original_line(error.lineno or 0)) from error


def _merge_uncovered_findings(result: Rewrite, uncovered: Mapping[Finding, int | None], fixed: set[Finding]) -> Rewrite:
    """Update `result` with the findings of a later pass. `uncovered` maps each to its original line."""
    resolved = {(finding.rule, uncovered[finding]) for finding in fixed}
    remaining = [finding for finding in result.remaining if (finding.rule, finding.line) not in resolved]
    applied = list(result.applied)
    known = {(finding.rule, finding.line) for finding in (*applied, *remaining)}
    edited = {finding.line for finding in applied}
    for finding, line in uncovered.items():
        # A second fix on a line that the first wrote only refines it.
        if line is not None and (finding.rule, line) not in known and not (finding in fixed and line in edited):
            at_origin = replace(finding, line=line, end_line=line + finding.end_line - finding.line)
            (applied if finding in fixed else remaining).append(at_origin)
    return replace(result, applied=sorted(applied, key=_get_sort_key), remaining=sorted(remaining, key=_get_sort_key))


def _get_sort_key(finding: Finding) -> tuple[int, int, str]:
    return finding.line, finding.column, finding.rule
