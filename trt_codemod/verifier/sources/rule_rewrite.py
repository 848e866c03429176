"""Builds the rewritten version of a model with the linter."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from trt_codemod.analysis.runtime_facts import Observations
from trt_codemod.config.options import Options
from trt_codemod.linter.file_runner import FileTask
from trt_codemod.linter.helper_module import add_helper_module_changes
from trt_codemod.linter.report import Report
from trt_codemod.linter.run import run_file_tasks
from trt_codemod.verifier.sources.versions import Versions, build_versions_from_texts


def build_versions_from_rules(
    files: Iterable[Path],
    options: Options,
    observed: Mapping[Path, Observations] | None = None,
    models: Mapping[Path, tuple[str, ...]] | None = None,
) -> Versions:
    """Return what `apply` would write. `models` has the value of that setting for each file."""
    observed, models = observed or {}, models or {}
    tasks = [
        FileTask(
            file, replace(options, models=models.get(file, ())), rewrite=True, observed=observed.get(file), shared=True
        )
        for file in files
    ]
    report = Report(add_helper_module_changes(run_file_tasks(tasks)))
    if report.errors:
        raise report.errors[0]
    return build_versions_from_texts(report.rewritten)
