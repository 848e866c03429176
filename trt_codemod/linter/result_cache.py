"""Caches a file's findings, keyed by everything that they depend on."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from trt_codemod.config.options import Options
from trt_codemod.linter.file_runner import FileResult, FileRunner, FileTask, select_fixable_findings
from trt_codemod.profiles.bundled import get_active_files, get_bundled_files
from trt_codemod.project.cache import compute_fingerprint
from trt_codemod.project.file_list import read_bytes


class ResultCache:
    """An edit to any file of a project can change the findings in any other, so it invalidates all entries."""

    def __init__(self, runner: FileRunner) -> None:
        self._runner = runner
        self._fingerprint_options = cache(_compute_options_fingerprint)

    def get_result(self, task: FileTask) -> FileResult | None:
        if not _is_cacheable(task):
            return None
        project, result = self._runner.cache.get_value(*self._build_key(task)) or (None, None)
        if result is None or project != self._runner.get_project_files(task).fingerprint:
            return None
        needs_edits = task.rewrite and select_fixable_findings(result.report.findings, task.options)
        return None if needs_edits else result

    def put_result(self, task: FileTask, result: FileResult) -> None:
        if _is_cacheable(task) and result.is_current and result.report.error is None:
            checked = result._replace(report=replace(result.report, change=None), edited_functions=frozenset())
            self._runner.cache.put_value(
                (self._runner.get_project_files(task).fingerprint, checked), *self._build_key(task)
            )

    def _build_key(self, task: FileTask) -> tuple[str | bytes, ...]:
        """The key omits the project's fingerprint, so that new findings replace stale ones."""
        return "findings", str(task.path), str(task.real_path), self._fingerprint_options(task.options)


def _is_cacheable(task: FileTask) -> bool:
    return task.options.cache and task.data is None and task.observed is None and not task.warnings


def _compute_options_fingerprint(options: Options) -> bytes:
    settings = [sorted(value) if isinstance(value, frozenset) else value for value in vars(options).values()]
    user_profiles = (
        path for path in get_active_files(options.profile).values() if path not in get_bundled_files().values()
    )
    return compute_fingerprint(repr(settings), *map(read_bytes, user_profiles))
