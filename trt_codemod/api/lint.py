"""Checks, diffs and rewrites files. Unless given a recipe, none of this runs the code that it reads."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from trt_codemod.api.runtime_facts import RecipeOptions, RecipePath
from trt_codemod.config.helper_module import locate_helper_module
from trt_codemod.config.loader import Choices, Configuration, load_settings
from trt_codemod.config.options import Options
from trt_codemod.core.errors import CodemodError, SourceError
from trt_codemod.core.source import normalize_newlines, read_source
from trt_codemod.files.discovery import detect_notebook_error, discover_files, is_excluded
from trt_codemod.linter.file_runner import FileTask, select_fixable_findings
from trt_codemod.linter.helper_module import add_helper_module_changes
from trt_codemod.linter.report import FileReport, Report
from trt_codemod.linter.run import Progress, run_file_tasks

if TYPE_CHECKING:

    class RunChoices(Choices, total=False):
        content: bytes | None
        force_exclude: bool
        jobs: int
        progress: Progress | None
        recipe: RecipePath
        recipe_timeout: float | None
        only_executed: bool


Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def check(paths: Paths, **choices: "Unpack[RunChoices]") -> Report:
    """Finds what TensorRT would reject, get wrong or leave in PyTorch."""
    return _lint_paths(paths, False, **choices)


def diff(paths: Paths, **choices: "Unpack[RunChoices]") -> Report:
    """Computes the rewrites and writes nothing."""
    return _lint_paths(paths, True, **choices)


def apply(paths: Paths, **choices: "Unpack[RunChoices]") -> Report:
    """Rewrites the files in place."""
    return write(diff(paths, **choices))


def add_suppressions(paths: Paths, **choices: "Unpack[RunChoices]") -> Report:
    """Writes a suppression comment for each finding. The report's `fixed` are the findings that it suppressed."""
    from trt_codemod.linter.baseline import suppress_findings

    if choices.get("content") is not None:
        raise CodemodError("adding suppressions needs files, not standard input or `content`")
    report = check(paths, **choices)
    return write(replace(report, files=list(map(suppress_findings, report.files))))


def write(report: Report) -> Report:
    """Writes the changes that `diff` computed. A file that cannot be written gets an error and no change."""
    from trt_codemod.linter.file_writer import write_changes

    return replace(report, files=write_changes(report.files))


def rewrite(text: str, path: str | os.PathLike[str] = "<string>", **choices: Unpack[Choices]) -> str:
    """The text with its fixes applied. `path` finds the configuration and neighbouring modules, and need not exist."""
    from trt_codemod.linter.linter import Linter

    if notebook_error := detect_notebook_error(Path(path), text.encode(errors="replace")):
        raise notebook_error
    options = Configuration(**choices).resolve_path_settings(path).options
    analysis = Linter(options).analyse_source(Path(path), text)
    fixable = select_fixable_findings(analysis.findings, options)
    return analysis.apply_fixes(fixable).text if fixable else text


def add_tracking_errors(report: Report, paths: Sequence[str], choices: Mapping[str, Any]) -> None:
    """Add an error to `report` for each imported helper module that a commit of `paths` would lack."""
    from trt_codemod.linter.untracked_helpers import find_tracking_error

    # If every path is excluded, the report has no options.
    all_options = report.options or [load_settings(paths, **choices).options]
    files = [*dict.fromkeys([*(file.path for file in report.files), *map(Path, paths)])]
    for helper_module in dict.fromkeys(filter(None, map(locate_helper_module, all_options))):
        if error := find_tracking_error(helper_module, filter(os.path.isfile, files)):
            report.files.append(FileReport(Path(error.path), error=error))


def list_paths(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def plan_file_tasks(
    paths: Paths, configuration: Configuration, force_exclude: bool = False, content: bytes | None = None
) -> tuple[list[FileTask], list[FileReport]]:
    """Return a task for each file, and a report for each path that could not be searched."""
    input_paths = list_paths(paths)
    if content is not None:
        if len(input_paths) != 1:
            raise CodemodError("`content` needs exactly one path")
        settings = configuration.resolve_path_settings(input_paths[0])
        if force_exclude and is_excluded(input_paths[0], settings.exclude):
            return [], []
        if notebook_error := detect_notebook_error(input_paths[0], content):
            return [], [FileReport(input_paths[0], error=notebook_error)]
        return [FileTask(input_paths[0], settings.options, data=content)], []
    files, errors = discover_files(
        input_paths,
        lambda directory: configuration.resolve_directory_settings(directory).exclude,
        force_exclude=force_exclude,
    )
    tasks = [FileTask(file, configuration.resolve_directory_settings(file.parent).options) for file in files]
    return tasks, [FileReport(Path(error.path), error=error) for error in errors]


def collect_options(tasks: Iterable[FileTask]) -> tuple[Options, ...]:
    return tuple(dict.fromkeys(task.options for task in tasks))


def _plan_helper_upgrades(tasks: list[FileTask]) -> list[FileTask]:
    """Return a task for each helper module that the files of `tasks` import and that is not among them."""
    from trt_codemod.analysis.runtime_facts import Observations
    from trt_codemod.linter.untracked_helpers import find_importers

    upgrades: dict[Path, FileTask] = {}
    for options in collect_options(tasks):
        path = locate_helper_module(options)
        if path is None or any(task.real_path == path for task in tasks):
            continue
        with suppress(SourceError):  # The module may not exist yet.
            text = normalize_newlines(read_source(path).text)
            if find_importers(path, (task.path for task in tasks)):
                # No line counts as executed, so no rule changes the user's own code in the module.
                upgrades[path] = FileTask(
                    Path(os.path.relpath(path)), options, observed=Observations.from_lines(text, set())
                )
    return list(upgrades.values())


def _lint_paths(
    paths: Paths,
    rewrites: bool,
    content: bytes | None = None,
    force_exclude: bool = False,
    jobs: int = 1,
    progress: Progress | None = None,
    recipe: RecipePath = None,
    recipe_timeout: float | None = None,
    only_executed: bool = False,
    **choices: Unpack[Choices],
) -> Report:
    tasks, failures = plan_file_tasks(paths, Configuration(**choices), force_exclude, content)
    tasks = RecipeOptions(recipe, recipe_timeout, only_executed).attach_runtime_facts(tasks, choices)
    # A caller that gives the content gets one text back, so that text must not need a change to the helper module.
    shared = rewrites and content is None
    tasks += _plan_helper_upgrades(tasks) if shared else []
    files = run_file_tasks([replace(task, rewrite=rewrites, shared=shared) for task in tasks], jobs, progress)
    return Report(failures + (add_helper_module_changes(files) if shared else files), collect_options(tasks))
