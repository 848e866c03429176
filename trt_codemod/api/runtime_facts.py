"""Attaches a recipe's runtime facts to file tasks. Nothing else in checking or rewriting runs the user's code."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from trt_codemod.config.loader import Choices
from trt_codemod.config.options import Options
from trt_codemod.config.validation import parse_precision
from trt_codemod.core.errors import CodemodError
from trt_codemod.linter.file_runner import FileTask

if TYPE_CHECKING:
    from trt_codemod.verifier.runtime_facts.client import RecipeRun

RECIPE_TIMEOUT = 300
_MAX_RECIPE_TIMEOUT = 86_400

RecipePath = str | os.PathLike[str] | None


@dataclass(frozen=True)
class RecipeOptions:
    """The options that control the run of a recipe."""

    recipe: RecipePath = None
    timeout: float | None = None
    only_executed: bool = False

    def __post_init__(self) -> None:
        if self.recipe is None and self.timeout is not None:
            raise CodemodError("--recipe-timeout needs --recipe")
        if self.recipe is None and self.only_executed:
            raise CodemodError("--only-executed needs --recipe, whose run shows which lines the model executes")
        if self.recipe is not None and not os.fspath(self.recipe):
            raise CodemodError("the recipe's path is empty")
        if self.timeout is not None and not 0 < self.timeout <= _MAX_RECIPE_TIMEOUT:
            raise CodemodError(f"the recipe's timeout must be more than 0 and at most {_MAX_RECIPE_TIMEOUT} seconds")

    def attach_runtime_facts(self, tasks: list[FileTask], choices: Choices) -> list[FileTask]:
        """Return `tasks` with the run's facts, and with the deployment that the recipe implies."""
        if self.recipe is None or not tasks:
            return tasks
        run = self._run_recipe(tasks)
        implied = _get_implied_choices(run, choices)
        updated_options = {
            options: _apply_implied_choices(options, implied) for options in {task.options for task in tasks}
        }
        tasks = [
            replace(task, options=updated_options[task.options], observed=run.observations.get(task.path))
            for task in tasks
        ]
        if not run.observations:
            problem = f"{os.fspath(self.recipe)}: ran no function of these files"
            if self.only_executed:  # Otherwise they would pass as clean.
                raise CodemodError(f"{problem}, so --only-executed leaves nothing to check; does it import them?")
            return [replace(tasks[0], warnings=(f"{problem}, so it adds no facts; does it import them?",)), *tasks[1:]]
        if self.only_executed:
            return [
                _restrict_to_executed_lines(task, run.lines[task.path]) for task in tasks if run.lines.get(task.path)
            ]
        return tasks

    def infer_choices(self, choices: Choices) -> Choices:
        """The recipe's `dynamic` and `precision`, where `choices` does not set them."""
        try:
            return _get_implied_choices(self._run_recipe([]), choices)
        except CodemodError:  # The recipe may need a GPU. The verifier reports any other error.
            return {}

    def _run_recipe(self, tasks: list[FileTask]) -> "RecipeRun":
        from trt_codemod.verifier.protocol import jobs as verifier_jobs
        from trt_codemod.verifier.runtime_facts.client import run_recipe

        request = verifier_jobs.Job(os.fspath(self.recipe or ""), timeout=self.timeout or RECIPE_TIMEOUT)
        return run_recipe(request, {task.path: task.data for task in tasks}, lines=self.only_executed)


def _get_implied_choices(run: "RecipeRun", choices: Choices) -> Choices:
    """A recipe with fixed sizes does not imply `dynamic=False`: it may be only one example."""
    implied: Choices = {}
    if run.dynamic and choices.get("dynamic") is None:
        implied["dynamic"] = True
    if run.precision and choices.get("precision") is None:
        implied["precision"] = run.precision
    return implied


def _apply_implied_choices(options: Options, implied: Choices) -> Options:
    return replace(
        options,
        dynamic=implied.get("dynamic", options.dynamic),
        precision=parse_precision(implied.get("precision")) or options.precision,
    )


def _restrict_to_executed_lines(task: FileTask, traced_lines: Collection[int]) -> FileTask:
    from trt_codemod.analysis.index.module_summary import parse_source
    from trt_codemod.analysis.runtime_facts import Observations
    from trt_codemod.analysis.syntax.digest import compute_text_digest
    from trt_codemod.core.source import decode_source, normalize_newlines, read_source
    from trt_codemod.linter.executed_lines import compute_executed_lines
    from trt_codemod.linter.fix_loop import translate_parse_errors

    text = normalize_newlines(
        (read_source(task.path) if task.data is None else decode_source(task.data, task.path)).text
    )
    with translate_parse_errors(task.path):
        executed = compute_executed_lines(parse_source(text), traced_lines)
    # A file of which only constructors ran has no facts.
    return replace(
        task, observed=(task.observed or Observations(compute_text_digest(text), {}))._replace(executed_lines=executed)
    )
