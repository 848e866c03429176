"""Every available fix in the functions that a model executes, and the source with any subset of them applied."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from trt_codemod.analysis.index.module_summary import parse_source
from trt_codemod.analysis.runtime_facts import Observations
from trt_codemod.analysis.syntax.digest import compute_text_digest
from trt_codemod.codemods import RULES
from trt_codemod.codemods.migrations.outdated_helper import OUTDATED
from trt_codemod.config.options import Options
from trt_codemod.core.errors import CodemodError, SourceError
from trt_codemod.core.findings import Effect, Finding
from trt_codemod.core.routes import Target
from trt_codemod.core.rule import Rule, Violation
from trt_codemod.core.source import Source, normalize_newlines, read_source
from trt_codemod.linter.executed_lines import compute_executed_lines
from trt_codemod.linter.file_runner import build_file_change
from trt_codemod.linter.helper_module import add_helper_module_changes
from trt_codemod.linter.linter import FileAnalysis, Linter
from trt_codemod.linter.report import FileReport, Report
from trt_codemod.linter.rule_selection import Policy
from trt_codemod.profiles.bundled import DEFAULT_PROFILE
from trt_codemod.project.boundaries import get_installed_name
from trt_codemod.verifier.runtime_facts.client import run_recipe
from trt_codemod.verifier.sources.line_mapping import list_functions
from trt_codemod.verifier.sources.source_change import SourceChange
from trt_codemod.verifier.sources.versions import Versions
from trt_codemod.verifier.verification import Verification

CandidateFix = Finding
"""A finding that has a fix. Its path is a real path."""


class _PermissivePolicy(Policy):
    """The compiler evaluates each fix, so none is withheld because of a sample's measurement."""

    allows_every_fix = True

    def get_violation_effects(self, rule: Rule, violation: Violation) -> dict[Target, Effect]:
        """Code that a target supports at static sizes may still fail at dynamic sizes."""
        return super().get_violation_effects(rule, violation) or super().get_violation_effects(
            rule, replace(violation, effects=None)
        )


class FixCatalog:
    """Files are read lazily, because a model that already passes needs no fix."""

    def __init__(self, verification: Verification, files: Iterable[Path]) -> None:
        self._verification = verification
        self._forward_lines = {Path(path): lines for path, lines in verification.reference.executed_lines.items()}
        self._named_files = {file.resolve() for file in files}
        self._reports: dict[frozenset[CandidateFix], Report] = {}
        self._files: dict[tuple[Path, frozenset[CandidateFix]], FileReport] = {}
        self.warnings: list[str] = []

    def is_library(self, path: Path) -> bool:
        """The edits to a library go into a patch, and never into the file."""
        return path not in self._named_files and get_installed_name(path) is not None

    def may_edit(self, path: Path) -> bool:
        return path in self._named_files or self.is_library(path)

    @cached_property
    def fixes(self) -> list[CandidateFix]:
        findings = (finding for _, analysis in self._analyses.values() for finding in analysis.findings)
        return [finding for finding in findings if finding.fix]

    @cached_property
    def default_fixes(self) -> frozenset[CandidateFix]:
        """The fixes that `apply --unsafe-fixes` would apply."""
        linter = Linter(self._verification.options)
        reported = {
            (finding.path, finding.line, finding.column, finding.rule)
            for path, (source, analysis) in self._analyses.items()
            if analysis.findings
            for finding in linter.analyse_source(path, source.text, self._observations[path]).findings
        }
        return frozenset(
            finding
            for finding in self.fixes
            if (finding.path, finding.line, finding.column, finding.rule) in reported and self.was_executed(finding)
        )

    def was_executed(self, fix: CandidateFix) -> bool:
        """If False, only the enclosing function was executed, and a capture may take that branch."""
        return fix.line in self._executed_lines[Path(fix.path)]

    def get_text(self, path: str) -> str:
        return self._analyses[Path(path)][0].text if Path(path) in self._analyses else ""

    def build_report(self, selected: Collection[CandidateFix]) -> Report:
        """Return the changes as `apply` would report them. Raise SourceError if the `selected` fixes conflict."""
        key = frozenset(selected)
        if key not in self._reports:
            paths = sorted({fix.path for fix in selected})
            files = [
                self._rewrite_file(Path(path), frozenset(candidate for candidate in key if candidate.path == path))
                for path in paths
            ]
            report = Report(add_helper_module_changes([replace(file) for file in files]))
            if report.errors:
                raise report.errors[0]
            self._reports[key] = report
        return self._reports[key]

    def build_versions(self, selected: Collection[CandidateFix]) -> Versions:
        versions = Versions()
        for file in self.build_report(selected).files:
            if file.change:
                path = file.path.resolve()
                old = self.get_text(str(path)) or (read_source(path).text if path.exists() else "")
                versions.changes[str(path)] = SourceChange(path, old, file.change.text)
        return versions

    def _rewrite_file(self, path: Path, selected: frozenset[CandidateFix]) -> FileReport:
        if (path, selected) not in self._files:
            source, analysis = self._analyses[path]
            rewrite = analysis.apply_fixes(selected, shared=not self.is_library(path))
            self._files[path, selected] = FileReport(path, change=build_file_change(source, rewrite))
        return self._files[path, selected]

    @cached_property
    def _sources(self) -> dict[Path, Source]:
        sources = {}
        for path in filter(self.may_edit, sorted(self._forward_lines)):
            try:
                sources[path] = read_source(path)
            except SourceError as error:
                self.warnings.append(str(error))
        return sources

    @cached_property
    def _observations(self) -> dict[Path, Observations]:
        self._verification.progress("recording the dtypes, ranks and sizes of a run")
        try:
            recorded = run_recipe(
                self._verification.job,
                {source_path: file_source.data for source_path, file_source in self._sources.items()},
            ).observations
        except CodemodError as error:
            self.warnings.append(f"the fixes were chosen from the source alone: {error}")
            recorded = {}
        observations = {}
        for path, source in self._sources.items():
            text, executed = normalize_newlines(source.text), frozenset(self._forward_lines[path])
            file_observations = recorded.get(path) or Observations(compute_text_digest(text), {})
            observations[path] = file_observations._replace(
                executed_lines=self._executed_lines[path] | _get_called_function_lines(text, executed),
                forward_lines=executed,
            )
        return observations

    @cached_property
    def _executed_lines(self) -> dict[Path, frozenset[int]]:
        return {
            path: compute_executed_lines(parse_source(normalize_newlines(source.text)), self._forward_lines[path])
            for path, source in self._sources.items()
        }

    @cached_property
    def _analyses(self) -> dict[Path, tuple[Source, FileAnalysis]]:
        user_options = self._verification.options
        applicable = frozenset(name for name, rule in RULES.items() if Policy(user_options).matches_deployment(rule))
        rules = applicable | user_options.extend_select if user_options.select is None else user_options.extend_select
        # A fix that another one exposes is applied automatically only if it is safe.
        options = replace(
            user_options, extend_select=rules, ignore=user_options.ignore | {OUTDATED.name}, unsafe_fixes=False
        )
        linters = {is_library: _create_linter(options, is_library) for is_library in (False, True)}
        analyses = {}
        for path, source in self._sources.items():
            try:
                analyses[path] = (
                    source,
                    linters[self.is_library(path)].analyse_source(path, source.text, self._observations[path]),
                )
            except SourceError as error:
                self.warnings.append(str(error))
        return analyses


def _get_called_function_lines(text: str, executed: frozenset[int]) -> frozenset[int]:
    """Return every line of the functions whose bodies intersect `executed`."""
    bodies = (range(node.body[0].lineno, (node.end_lineno or node.lineno) + 1) for node in list_functions(text))
    return frozenset(line for body in bodies if not executed.isdisjoint(body) for line in body)


def _create_linter(options: Options, is_library: bool) -> Linter:
    """A patch for a library must not import the user's helper module."""
    options = replace(options, helper_module=None) if is_library else options
    return Linter(options, _PermissivePolicy(replace(options, profile=DEFAULT_PROFILE)))
