"""Runs a model through TensorRT, before and after the rewrite. The work is done in child processes."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from trt_codemod.api.lint import Paths, list_paths
from trt_codemod.config.loader import Choices, Configuration, filter_choices, load_settings
from trt_codemod.config.options import Options
from trt_codemod.core.errors import CodemodError
from trt_codemod.core.routes import TARGETS, Route
from trt_codemod.linter.saved_patch import SavedPatch
from trt_codemod.verifier.protocol.input_specs import infer_input_precision, parse_precision
from trt_codemod.verifier.protocol.jobs import Job
from trt_codemod.verifier.protocol.recipe_names import find_recipe_file
from trt_codemod.verifier.report import VerifyReport
from trt_codemod.verifier.request import Request
from trt_codemod.verifier.runtime_facts.client import run_recipe
from trt_codemod.verifier.sources.git_revision import load_git_versions
from trt_codemod.verifier.sources.rule_rewrite import build_versions_from_rules
from trt_codemod.verifier.sources.versions import (
    Versions,
    apply_saved_patch,
    build_versions_from_texts,
    list_source_files,
)
from trt_codemod.verifier.verification import Progress, Verification

__all__ = ["VerifyChoices", "VerifyReport", "plan_verification", "verify", "verify_texts"]

Exporter = Literal["torchscript", "dynamo", "both"]
EXPORTERS: dict[Exporter, tuple[Route, ...]] = {
    "torchscript": ("onnx",),
    "dynamo": ("onnx-dynamo",),
    "both": ("onnx", "onnx-dynamo"),
}


class _RunChoices(TypedDict, total=False):
    inputs: str | Iterable[str]
    cpu: bool
    exporter: Exporter
    atol: float | None
    rtol: float | None
    fold_batch_norm: bool
    fold_sizes: bool
    narrow: bool
    reproducer: str | os.PathLike[str] | None
    save: str | os.PathLike[str] | None
    timeout: float
    jobs: int | None


class VerifyChoices(Choices, _RunChoices, total=False):
    """The options of the `verify` command that control how a model is built and its outputs compared."""


def verify(
    recipe: str | os.PathLike[str],
    paths: Paths = (),
    *,
    rewrite: bool = True,
    observe: bool = False,
    against: str | None = None,
    patch: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **choices: Unpack[VerifyChoices],
) -> VerifyReport:
    """Does what the `verify` command does, and changes none of `paths`, which default to the recipe's own file.

    With `patch`, it verifies the edits of that saved patch instead of the rules' fixes.

    A model that fails gives a report whose `verdict` says so. Bad usage raises CodemodError, and so does an original
    that does not run in PyTorch.
    """
    if not rewrite and against is not None:
        raise CodemodError("--no-rewrite checks one version and --against compares two; choose one")
    if observe and (not rewrite or against is not None):
        raise CodemodError(
            "--observe gives facts to the rules, which --no-rewrite and --against do not run; choose one"
        )
    if patch is not None and (observe or against is not None):
        raise CodemodError("--patch verifies the edits of that patch and no others; omit --observe and --against")
    saved_patch = None if patch is None else SavedPatch(Path(patch))
    request, files = plan_verification(recipe, paths, against=against, **choices)
    with request.open_batch() as batch:
        verification = Verification(batch, request, progress or (lambda _: None))
        if saved_patch is not None:
            search_path = [os.getcwd(), os.path.dirname(os.path.abspath(find_recipe_file(request.job.recipe)))]
            return verification.build_report(
                apply_saved_patch(saved_patch, verification.reference.executed_lines, search_path)
            )
        if not rewrite or against is not None:
            return verification.build_report(request.versions)
        observed = run_recipe(request.job, dict.fromkeys(files)).observations if observe else None
        configuration = Configuration(**filter_choices(choices))
        models = {file: configuration.resolve_path_settings(file).options.models for file in files}
        return verification.build_report(build_versions_from_rules(files, verification.options, observed, models))


def verify_texts(
    recipe: str | os.PathLike[str],
    rewritten: Mapping[Path, str],
    options: Options,
    *,
    cpu: bool = False,
    precision: str | None = None,
    progress: Progress | None = None,
) -> VerifyReport:
    """Verifies unwritten texts against the files on disk. `precision` overrides the recipe's and that of `options`."""
    request = _build_request(recipe, build_versions_from_texts(rewritten), options, precision, {"cpu": cpu})
    with request.open_batch() as batch:
        return Verification(batch, request, progress or (lambda _: None)).build_report(request.versions)


def plan_verification(
    recipe: str | os.PathLike[str], paths: Paths = (), *, against: str | None = None, **choices: Unpack[VerifyChoices]
) -> tuple[Request, list[Path]]:
    """Return the request for these options and the configuration, and the source files under `paths`."""
    if unknown := sorted(choices.keys() - VerifyChoices.__annotations__.keys()):
        raise TypeError(f"verify() got an unexpected keyword argument {unknown[0]!r}")
    recipe_file = find_recipe_file(os.fspath(recipe))
    sources = list_paths(paths) or [recipe_file]
    settings = load_settings(sources, **choices)
    files = list_source_files(sources, settings.exclude)
    versions = Versions() if against is None else load_git_versions(files, against)
    return _build_request(recipe, versions, settings.options, choices.get("precision"), choices), files


def _build_request(
    recipe: str | os.PathLike[str], versions: Versions, options: Options, precision: str | None, run: _RunChoices
) -> Request:
    input_specs = run.get("inputs", ())
    inputs = (input_specs,) if isinstance(input_specs, str) else tuple(input_specs)
    for name, value in (("atol", run.get("atol")), ("rtol", run.get("rtol"))):
        if value is not None and not 0 <= value < math.inf:
            raise CodemodError(f"--{name} must be a finite number, 0 or more")
    if (exporter := run.get("exporter", "both")) not in EXPORTERS:
        raise CodemodError(f"unknown exporter {exporter!r}; choose from {', '.join(EXPORTERS)}")
    timeout, workers = run.get("timeout", Job.timeout), run.get("jobs")
    if not timeout > 0 or (workers is not None and workers < 1):
        raise CodemodError("--timeout and --jobs must be more than 0")
    save, reproducer = (
        Path(directory) if directory else None for directory in (run.get("save"), run.get("reproducer"))
    )
    job = Job(
        os.fspath(recipe),
        inputs=inputs,
        precision=parse_precision(precision) if precision else infer_input_precision(inputs),
        default_precision=options.precision or "fp32",
        opset=options.opset,
        settings=options.settings,
        atol=run.get("atol"),
        rtol=run.get("rtol"),
        fold_batch_norm=run.get("fold_batch_norm", False),
        fold_sizes=run.get("fold_sizes", False),
        timeout=timeout,
        save=save,
        reproducer=reproducer,
    )
    options = replace(options, models=())  # The recipe determines which code runs, in installed packages too.
    has_named_targets = options.named_targets or set(options.targets) != set(TARGETS)
    return Request(
        job,
        versions,
        options,
        EXPORTERS[exporter],
        has_named_targets,
        run.get("cpu", False),
        run.get("narrow", True),
        workers,
    )
