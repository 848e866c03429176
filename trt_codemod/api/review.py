"""Proposes fixes one at a time, and saves each answer as it is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Unpack

from trt_codemod.api.lint import Paths, collect_options, plan_file_tasks
from trt_codemod.api.runtime_facts import RecipeOptions, RecipePath
from trt_codemod.config.loader import Choices, Configuration
from trt_codemod.core.findings import Finding
from trt_codemod.core.source import Source
from trt_codemod.core.suppressions import add_suppressions
from trt_codemod.files.atomic_write import replace_content
from trt_codemod.linter.file_runner import (
    FileRunner,
    FileTask,
    capture_file_errors,
    record_findings,
    select_fixable_findings,
)
from trt_codemod.linter.finding_relocation import relocate_findings
from trt_codemod.linter.helper_module import save_required_helpers
from trt_codemod.linter.linter import FileAnalysis
from trt_codemod.linter.report import Change, FileReport, Report

Answer = Literal["yes", "no", "all", "suppress", "quit"]


@dataclass(frozen=True)
class Proposal:
    finding: Finding
    before: str = field(repr=False)
    """The file's text with the answers so far."""
    after: str = field(repr=False)
    """The same with this fix too."""
    number: int
    total: int
    """The number of fixes in this file."""


def review(
    paths: Paths,
    ask: Callable[[Proposal], Answer],
    *,
    force_exclude: bool = False,
    recipe: RecipePath = None,
    recipe_timeout: float | None = None,
    only_executed: bool = False,
    **choices: Unpack[Choices],
) -> Report:
    """Calls `ask` for each fix. The file is written after every answer, so stopping at any point loses none."""
    tasks, failures = plan_file_tasks(paths, Configuration(**choices), force_exclude)
    tasks = RecipeOptions(recipe, recipe_timeout, only_executed).attach_runtime_facts(tasks, choices)
    report, runner = Report(failures, collect_options(tasks)), FileRunner()
    for task in tasks:
        report.files.append(FileReport(task.path, warnings=list(task.warnings)))
        if not _review_file(runner, task, report.files[-1], ask, report.files):
            break
    return report


def _review_file(
    runner: FileRunner, task: FileTask, report: FileReport, ask: Callable[[Proposal], Answer], files: list[FileReport]
) -> bool:
    """Return False if the answer is to quit. Append the report of the helper module to `files`."""
    fixable: list[Finding] = []
    with capture_file_errors(report):
        source, analysis = runner.analyse_file(task)
        record_findings(report, source, analysis)
        fixable = select_fixable_findings(analysis.findings, task.options)
    accepted: list[Finding] = []
    suppressed: list[Finding] = []
    for index, finding in enumerate(fixable):
        with capture_file_errors(report):
            proposed = _build_change(source, analysis, [*accepted, finding], suppressed)
        if report.error:
            break
        before = report.change.text if report.change else source.text
        # An exception from `ask` propagates to the caller; it is not an error of this file.
        answer = ask(Proposal(finding, before, proposed.text, index + 1, len(fixable)))
        if answer == "quit":
            return False
        if answer == "no":
            continue
        if answer == "suppress":
            suppressed.append(finding)
        elif answer in ("yes", "all"):
            accepted += fixable[index:] if answer == "all" else [finding]
        else:
            raise ValueError(f"unknown answer {answer!r}")
        with capture_file_errors(report):
            change = proposed if answer == "yes" else _build_change(source, analysis, accepted, suppressed)
            save_required_helpers(change.required_helpers, files)
            _save_change(report, change)
        if report.error or answer == "all":
            break
    return True


def _build_change(source: Source, analysis: FileAnalysis, accepted: list[Finding], suppressed: list[Finding]) -> Change:
    """Rewrite the original text, so that the result has only the helpers that these answers need."""
    rewrite = analysis.apply_fixes(accepted, shared=True)
    text = rewrite.text
    if suppressed:
        text = add_suppressions(
            text, [(finding.line, finding.rule) for finding in relocate_findings(suppressed, rewrite)]
        )
    remaining = [finding for finding in rewrite.remaining if finding not in suppressed]
    fixed = relocate_findings(rewrite.applied, rewrite)
    return Change(
        source.data,
        source.encode_text(text),
        text,
        fixed,
        relocate_findings(remaining, rewrite),
        required_helpers=rewrite.required_helpers,
    )


def _save_change(report: FileReport, change: Change) -> None:
    report.warnings += replace_content(
        report.path, report.change.after if report.change else change.before, change.after
    )
    report.change = change
