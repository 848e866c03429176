"""Runs the linter on one file at a time, and records a failure in that file's report."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from trt_codemod.analysis.index.module_index import ModelLookupError
from trt_codemod.codemods import RULES
from trt_codemod.codemods.migrations.outdated_helper import OUTDATED
from trt_codemod.config.options import Options
from trt_codemod.core import suppressions
from trt_codemod.core.errors import SourceError
from trt_codemod.core.findings import Finding
from trt_codemod.core.source import Source, decode_source, read_source, split_lines
from trt_codemod.linter.finding_relocation import relocate_findings
from trt_codemod.linter.linter import FileAnalysis, Linter
from trt_codemod.linter.report import Change, FileReport
from trt_codemod.project.cache import Cache
from trt_codemod.project.registry import ProjectRegistry
from trt_codemod.project.summary_index import ProjectFiles
from trt_codemod.rewriter.result import Rewrite

if TYPE_CHECKING:
    from trt_codemod.analysis.runtime_facts import Observations

_KNOWN_NAMES = frozenset({*RULES, OUTDATED.name})
_NEVER_NEW_SYNTAX = re.compile("invalid (non-printable )?character|never closed|too many nested")


@dataclass(frozen=True)
class FileTask:
    path: Path
    options: Options
    rewrite: bool = False
    data: bytes | None = None
    """The content, when it does not come from the file."""
    observed: "Observations | None" = None
    warnings: tuple[str, ...] = ()
    shared: bool = False
    """The caller will pass the report to `add_helper_module_changes`, so the rewrite may import new helpers."""

    @cached_property
    def real_path(self) -> Path:
        return Path(os.path.realpath(self.path))


class FileResult(NamedTuple):
    report: FileReport
    dependencies: frozenset[tuple[str, int]] = frozenset()
    """See `FileAnalysis.dependencies`."""
    edited_functions: frozenset[tuple[str, int]] = frozenset()
    """The functions that the rewrite changed, in the same format."""
    is_current: bool = False
    """Every file that was read matched the project's fingerprint."""


class FileRunner:
    """Created once per run: it caches the files that it has read."""

    def __init__(self) -> None:
        self._linters: dict[Options, Linter] = {}
        self._projects: dict[bool, ProjectRegistry] = {}
        self._cache: Cache | None = None

    def __reduce__(self) -> tuple[type["FileRunner"], tuple[()]]:
        """A spawned process starts with empty caches."""
        return FileRunner, ()

    @property
    def cache(self) -> Cache:
        self._cache = self._cache or Cache()
        return self._cache

    def save_cache(self) -> None:
        if self._cache:
            self._cache.save_entries()

    def get_registry(self, options: Options) -> ProjectRegistry:
        if options.cache not in self._projects:
            self._projects[options.cache] = ProjectRegistry(self.cache if options.cache else None)
        return self._projects[options.cache]

    def get_project_files(self, task: FileTask) -> ProjectFiles:
        return self.get_registry(task.options).get_project_files(task.real_path)

    def analyse_file(self, task: FileTask) -> tuple[Source, FileAnalysis]:
        source = read_source(task.path) if task.data is None else decode_source(task.data, task.path)
        if task.options not in self._linters:
            self._linters[task.options] = Linter(task.options, projects=self.get_registry(task.options))
        try:
            return source, self._linters[task.options].analyse_source(task.path, source.text, task.observed)
        except SourceError as error:
            if type(error.__cause__) is not SyntaxError or _NEVER_NEW_SYNTAX.search(error.message):
                raise
            # This Python's parser cannot distinguish an error from newer syntax.
            hint = f"read as Python 3.{sys.version_info.minor}; for newer syntax, run trt-codemod on a newer Python"
            raise SourceError(error.path, f"{error.message} ({hint})", error.line) from None

    def create_report(self, task: FileTask) -> FileReport:
        return self.run_task(task).report

    def run_task(self, task: FileTask) -> FileResult:
        report = FileReport(task.path, warnings=list(task.warnings))
        with capture_file_errors(report):
            source, analysis = self.analyse_file(task)
            record_findings(report, source, analysis)
            selected = select_fixable_findings(analysis.findings, task.options) if task.rewrite else []
            if selected:
                report.change = build_file_change(source, analysis.apply_fixes(selected, shared=task.shared))
            is_current = self.get_project_files(task).is_current(task.real_path, source.data)
            return FileResult(report, analysis.dependencies, analysis.find_enclosing_functions(selected), is_current)
        return FileResult(report)


def select_fixable_findings(findings: Iterable[Finding], options: Options) -> list[Finding]:
    return [
        finding for finding in findings if finding.fix == "safe" or (finding.fix == "unsafe" and options.unsafe_fixes)
    ]


def record_findings(report: FileReport, source: Source, analysis: FileAnalysis) -> None:
    report.findings = list(analysis.findings)
    if report.findings:
        lines = split_lines(source.text)
        numbers = {number for finding in report.findings for number in range(finding.line, finding.end_line + 1)}
        report.lines = {number: lines[number - 1].rstrip("\r\n") for number in numbers}
    report.warnings += [
        f"{report.path}:{line}: {reason}"
        for line, reason in suppressions.find_invalid_suppressions(source.text, _KNOWN_NAMES)
    ]


def build_file_change(source: Source, rewrite: Rewrite) -> Change | None:
    if rewrite.text == source.text:
        return None
    return Change(
        source.data,
        source.encode_text(rewrite.text),
        rewrite.text,
        fixed=relocate_findings(rewrite.applied, rewrite),
        left=relocate_findings(rewrite.remaining, rewrite),
        required_helpers=rewrite.required_helpers,
    )


@contextmanager
def capture_file_errors(report: FileReport) -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        # Without its traceback, which would keep the file's syntax tree alive.
        report.error = SourceError(error.path, error.message, error.line)
    except ModelLookupError:
        raise
    except (RecursionError, MemoryError):
        report.error = SourceError(str(report.path), "too deeply nested or too large to analyse")
    except OSError as error:  # For example, an unreadable sibling directory.
        report.error = SourceError(str(report.path), f"cannot analyse: {error}")
    except Exception as error:
        if os.environ.get("TRT_CODEMOD_DEBUG"):
            raise
        message = f"internal error, {type(error).__name__}: {error} (TRT_CODEMOD_DEBUG=1 shows the traceback)"
        report.error = SourceError(str(report.path), message)
