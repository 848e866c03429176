"""Runs the linter on many files, using the cache and, for large inputs, several processes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from trt_codemod.core.cpu_count import get_cpu_count
from trt_codemod.core.errors import SourceError
from trt_codemod.core.garbage_collection import throttle_garbage_collection
from trt_codemod.linter.file_runner import FileResult, FileRunner, FileTask, select_fixable_findings
from trt_codemod.linter.helper_module import build_helper_module_texts
from trt_codemod.linter.report import FileReport
from trt_codemod.linter.result_cache import ResultCache
from trt_codemod.project.summary_index import index_file

Progress = Callable[[int, int], None]
"""Called with the number of files done and the total."""

_BYTES_PER_PROCESS = 3_000_000
"""About two seconds of work. Each process repeats name resolution, so smaller shards waste CPU time."""
_MAX_ROUNDS = 4


def run_file_tasks(tasks: Sequence[FileTask], processes: int = 1, progress: Progress | None = None) -> list[FileReport]:
    """Return one report per task, in order. `processes=0` chooses the count from the size of the input."""
    runner = FileRunner()
    result_cache = ResultCache(runner)
    with throttle_garbage_collection():
        results = {index: result for index, task in enumerate(tasks) if (result := result_cache.get_result(task))}
        pending_indices = [index for index in range(len(tasks)) if index not in results]
        if progress and results:
            progress(len(results), len(tasks))
        for position, result in _execute_tasks(runner, [tasks[index] for index in pending_indices], processes):
            results[pending_indices[position]] = result
            result_cache.put_result(tasks[pending_indices[position]], result)
            if progress:
                progress(len(results), len(tasks))
        runner.save_cache()
        ordered_results = [results[index] for index in range(len(tasks))]
        _propagate_fixes(runner, tasks, ordered_results)
    return [result.report for result in ordered_results]


def _execute_tasks(
    runner: FileRunner, tasks: Sequence[FileTask], max_processes: int
) -> Iterable[tuple[int, FileResult]]:
    count = _choose_process_count(tasks, max_processes)
    if count < 2:
        return enumerate(map(runner.run_task, tasks))
    from trt_codemod.linter.worker_pool import map_in_processes

    # Each file is summarised once, here, and not once in every process.
    for files in dict.fromkeys(map(runner.get_project_files, tasks)):
        if paths := files.list_unindexed_paths():
            indexed = map_in_processes(index_file, paths, min(count, len(paths)), lambda path, exit_code: None)
            files.add_indexed_files((paths[index], file) for index, file in indexed)
    for task in tasks:
        if task.options.models:  # Only this process can raise ModelLookupError.
            runner.get_registry(task.options).compute_model_scope(task.real_path, task.options.models)
    runner.save_cache()
    return map_in_processes(runner.run_task, tasks, count, _build_crash_result)


def _propagate_fixes(runner: FileRunner, tasks: Sequence[FileTask], results: list[FileResult]) -> None:
    """Reprocess each file in which a fix to another file exposes a violation, with the others as rewritten."""
    # Runtime facts are valid only for the original text.
    rewritten = [index for index, task in enumerate(tasks) if task.rewrite and task.observed is None]
    edited = {function for result in results for function in result.edited_functions}
    for _ in range(_MAX_ROUNDS):
        dependents = [index for index in rewritten if not edited.isdisjoint(results[index].dependencies)]
        if not dependents:
            return
        changes = ((task.real_path, result.report.change) for task, result in zip(tasks, results, strict=True))
        texts: dict[Path, str] = {path: change.text for path, change in changes if change}
        required_helpers = [
            helper for result in results if result.report.change for helper in result.report.change.required_helpers
        ]
        with suppress(SourceError):  # a helper module that does not parse is reported when it is written
            texts |= build_helper_module_texts(required_helpers, texts, layout=False)
        for options in {task.options.cache: task.options for task in tasks}.values():
            runner.get_registry(options).set_overlay_texts(texts)
        edited = set()
        for index in dependents:
            if _has_remaining_fixes(runner, tasks[index], results[index].report):
                results[index] = runner.run_task(tasks[index])._replace(dependencies=results[index].dependencies)
                edited |= results[index].edited_functions


def _has_remaining_fixes(runner: FileRunner, task: FileTask, report: FileReport) -> bool:
    recheck_task = replace(task, data=report.change.after if report.change else task.data, rewrite=False)
    return bool(select_fixable_findings(runner.create_report(recheck_task).findings, task.options))


def _choose_process_count(tasks: Sequence[FileTask], max_processes: int) -> int:
    if max_processes or len(tasks) < 2:
        return min(max_processes, len(tasks))
    size = sum(os.path.getsize(task.path) for task in tasks if os.path.isfile(task.path))
    return min(get_cpu_count(), len(tasks), size // _BYTES_PER_PROCESS)


def _build_crash_result(task: FileTask, exit_code: int | None) -> FileResult:
    error = SourceError(str(task.path), f"the process that analysed it died with exit code {exit_code}")
    return FileResult(FileReport(task.path, error=error))
