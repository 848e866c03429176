"""Compares rewrites of one model with the original: in eager PyTorch first, then on every route."""

import copy
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from trt_codemod.core.errors import CodemodError
from trt_codemod.core.routes import Route
from trt_codemod.verifier.diagnosis.diagnoser import reduce_job
from trt_codemod.verifier.diagnosis.eager_divergence import find_divergence
from trt_codemod.verifier.explanation import FailureExplainer
from trt_codemod.verifier.open_findings import OpenFindings
from trt_codemod.verifier.process.executor import Batch
from trt_codemod.verifier.protocol.jobs import SMOKE_TEST_RECIPE, Job, Location, Outcome
from trt_codemod.verifier.protocol.messages import format_location, format_relative_path
from trt_codemod.verifier.protocol.recipe_names import find_recipe_file
from trt_codemod.verifier.report import RouteAttempt, RouteReport, VerifyReport
from trt_codemod.verifier.request import Request
from trt_codemod.verifier.required_settings import can_depend_on_settings, confirm_build, create_diagnosis_job
from trt_codemod.verifier.sources.versions import Versions

Progress = Callable[[str], None]


def verify_request(batch: Batch, request: Request, progress: Progress = lambda _: None) -> VerifyReport:
    """Raises CodemodError for bad usage, which includes an original that does not run in PyTorch."""
    return Verification(batch, request, progress).build_report(request.versions)


@dataclass
class EagerComparison:
    """The result of comparing a rewritten model with the original in eager PyTorch."""

    mismatch: str = ""
    """The first difference. Empty if the models are exactly equal."""
    location: Location | None = None
    edit_count: int = 0
    unexecuted_edits: list[Location] = field(default_factory=list)
    """One location for each edit that no call executed."""


class Verification:
    """Verifies any number of candidate rewrites of one model.

    The constructor runs the original in eager PyTorch, once. Every candidate is compared with that run, in the same
    worker pool, and compile outcomes are cached by source. The methods are thread-safe, so `batch.map_in_threads` may
    call them. Each candidate must have the same original as `request.versions`.
    """

    def __init__(self, batch: Batch, request: Request, progress: Progress = lambda _: None) -> None:
        self.batch, self.request, self.progress = batch, request, progress
        self._start = time.monotonic()
        self._outcomes: dict[object, Outcome] = {}
        job = replace(request.job, original=request.versions.original, save=None, reproducer=None)
        self.warnings = self._check_settings(job)
        progress("running the original in PyTorch")
        self.reference = reference = batch.get_reference(job)
        self.job = replace(job, precision=reference.precision)
        dynamic = reference.dynamic if request.options.dynamic is None else request.options.dynamic
        self.options = replace(request.options, dynamic=dynamic, precision=reference.precision)
        """The options for the rules, with the recipe's dynamic shapes and precision."""
        self._open_findings = OpenFindings(self.options, reference.executed_lines)
        self.warnings += reference.warnings + self._check_earlier_versions()
        environment = batch.environment
        if environment.gpu and reference.device == "cpu":
            self.warnings.append("the original does not run on the GPU in eager PyTorch, so it was run on the CPU")
        if request.cpu and environment.problem:
            self.warnings.append(environment.problem)

    def replace_job_fields(self, **changes: Any) -> "Verification":
        """Return a verification with other job fields, such as `settings`, `opset`, or `seed` for new inputs."""
        return self.replace_request(replace(self.request, job=replace(self.request.job, **changes)))

    def replace_request(self, request: Request) -> "Verification":
        other = Verification(self.batch, request)
        other.progress, other._start, other._outcomes = self.progress, self._start, self._outcomes
        if (other.options, other.reference.executed_lines) == (self.options, self.reference.executed_lines):
            other._open_findings = self._open_findings
        return other

    def compare_eager_outputs(self, versions: Versions, *, localize: bool = False) -> EagerComparison:
        """Compare `versions` in eager PyTorch. With `localize`, also find the edit that causes a difference."""
        job, edits = replace(self.job, sources=versions.rewritten), versions.list_edits()
        result = self.batch.compare_eager_outputs(job)
        if result.is_equal:
            executed = result.executed_lines
            unexecuted = [start for start, lines in edits if executed.get(start.path, set()).isdisjoint(lines)]
            return EagerComparison(edit_count=len(edits), unexecuted_edits=unexecuted)
        frame = next((frame for frame in result.frames if not versions.is_in_helper(frame)), None)
        location = frame and versions.map_location_to_disk(frame, rewritten=True)
        if localize:  # A wrong shape may raise only many lines after the edit that made it.
            self.progress("looking for the edit that changes the result")
            location = find_divergence(self.batch, job, versions) or location
        return EagerComparison(result.message, location, len(edits))

    def compile_route(self, route: Route, versions: Versions) -> Outcome:
        """Compile the rewritten version with the diagnosis settings. Line numbers refer to the rewritten text."""
        return self._compile_cached_job(self._create_job(route, versions, rewritten=True))

    def confirm_route(self, route: Route, versions: Versions) -> Outcome:
        """Like `compile_route`, but with upstream's defaults except for the settings that the model requires."""
        return confirm_build(self._create_job(route, versions, rewritten=True), self._compile_cached_job)[1]

    def attempt_route(
        self, route: Route, versions: Versions, *, rewritten: bool = True, localize: bool = False
    ) -> RouteAttempt:
        """Compile and diagnose one version.

        Line numbers refer to the files on disk. `localize` allows more compiles.
        """
        job = self._create_job(route, versions, rewritten=rewritten)
        return self._explain_outcome(
            job, self._compile_cached_job(job), versions, rewritten=rewritten, localize=localize
        )

    def build_report(self, versions: Versions, *, original: bool = True) -> VerifyReport:
        """Run every check of `verify` and save the requested files. With `original`, compile the original too."""
        request, reference = self.request, self.reference
        report = VerifyReport(
            self.job.recipe, self.batch.environment, reference.precision, request.cpu, reference.call_count
        )
        report.warnings = list(self.warnings)
        if versions.changes:
            self.progress("comparing the rewritten model with it")
            comparison = self.compare_eager_outputs(versions, localize=request.narrow)
            report.files, report.edits = len(versions.changes), comparison.edit_count
            report.eager_fault, report.eager_location = comparison.mismatch, comparison.location
            report.never_ran = list(dict.fromkeys(comparison.unexecuted_edits))
            if comparison.edit_count and len(comparison.unexecuted_edits) == comparison.edit_count:
                report.warnings.append("no rewritten line ran; check that the recipe imports the files that you named")
        if not report.eager_fault:
            self.progress("analysing the lines that ran, and compiling")
            entries = dict(
                self.batch.map_in_threads(
                    lambda route: self._build_route_report(route, versions, original), request.routes
                )
            )
            report.routes = [entries[route] for route in request.routes]
        report.seconds = time.monotonic() - self._start
        return report

    def _build_route_report(self, route: Route, versions: Versions, original: bool) -> RouteReport:
        if reason := self.batch.environment.explain_unavailable_route(route, self.reference.precision):
            missing = RouteAttempt(Outcome("missing", message=reason))
            return RouteReport(route, None, missing, not self.request.named_targets)
        # The keys are the values of `rewritten`.
        labels = (
            {False: f"{route}, before", True: f"{route}, after"} if versions.changes and original else {True: route}
        )
        builds = dict(
            self.batch.map_in_threads(lambda key: self._build_version(route, versions, rewritten=key), labels)
        )
        outcomes = {rewritten: builds[rewritten][1] for rewritten in labels}
        for rewritten, outcome in outcomes.items():
            self.progress(f"{labels[rewritten]}: {outcome.status} ({outcome.seconds:.0f} s)")
        skipped = not self.request.named_targets and self._is_uncapturable(route, list(outcomes.values()))
        # Localization takes many compiles, so it is used only for a failure that remains after the rewrite.
        localize = self.request.narrow and not skipped
        if localize and outcomes[True].failed and not outcomes[True].frames:
            self.progress(f"{route}: looking for the line")
        attempts = {
            key: self._explain_outcome(*builds[key], versions, rewritten=key, localize=localize and key)
            for key in labels
        }
        entry = RouteReport(route, attempts.get(False), attempts[True], skipped)
        if self.request.job.reproducer is not None:
            entry.reproducer = self._write_reproducer(entry, versions, self.request.job.reproducer / route)
        return entry

    def _create_job(self, route: Route, versions: Versions, *, rewritten: bool) -> Job:
        sources = versions.rewritten if rewritten else self.job.original
        findings = self._open_findings.list_route_findings(route, versions, rewritten=rewritten)
        return create_diagnosis_job(replace(self.job, route=route, sources=sources, audit=True, findings=findings))

    def _build_version(self, route: Route, versions: Versions, *, rewritten: bool) -> tuple[Job, Outcome]:
        """The original is only diagnosed. The verdict depends on the rewritten version, built with user defaults."""
        job = self._create_job(route, versions, rewritten=rewritten)
        if rewritten:
            return confirm_build(self._add_save_path(job), self._compile_cached_job)
        return job, self._compile_cached_job(job)

    def _add_save_path(self, job: Job) -> Job:
        if (directory := self.request.job.save) is None:
            return job
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CodemodError(f"{directory}: cannot create the directory: {error.strerror}") from None
        stem = re.sub(r"\W+", "_", Path(job.recipe).name.replace(".py", ""))
        return replace(job, save=directory / f"{stem}.{job.route}.{job.precision}")

    def _compile_cached_job(self, job: Job) -> Outcome:
        if (outcome := self._outcomes.get(_get_cache_key(job))) is None:
            outcome = self.batch.compile_job(job)
            if job.save is None and outcome.cause != "environment":
                self._outcomes[_get_cache_key(job)] = outcome
                if outcome.failed and job.route != "onnx" and not can_depend_on_settings(job, outcome):
                    self._outcomes[_get_cache_key(create_diagnosis_job(job))] = outcome
        return copy.deepcopy(outcome)

    def _explain_outcome(
        self, job: Job, outcome: Outcome, versions: Versions, *, rewritten: bool, localize: bool
    ) -> RouteAttempt:
        explainer, attempt = FailureExplainer(self.batch, versions, self.options), RouteAttempt(outcome)
        if outcome.failed and outcome.status != "missing" and outcome.cause != "environment":
            attempt.blame = explainer.explain_failure(
                replace(job, save=None), outcome, rewritten=rewritten, localize=localize
            )
        outcome.left = explainer.locate_fallback_operators(job, outcome, rewritten=rewritten)
        outcome.untested = explainer.locate_untested_entries(outcome, rewritten=rewritten)
        return attempt

    def _is_uncapturable(self, route: Route, outcomes: list[Outcome]) -> bool:
        """Return whether PyTorch fails to capture every version, but captures a trivial model with the same job."""
        if any(outcome.cause != "uncapturable" for outcome in outcomes):
            return False
        build: dict[str, Any] = {name: getattr(self.job, name) for name in ("precision", "opset", "timeout")}
        smoke_test = self._compile_cached_job(
            Job(SMOKE_TEST_RECIPE, route, latency=False, diagnosis_settings=(), **build)
        )
        if smoke_test.failed and smoke_test.step in ("load", "capture"):
            for outcome in outcomes:
                outcome.cause = "environment"
                outcome.notes.append(f"a trivial model fails on this route too: {smoke_test.message}")
            return False
        return True

    def _write_reproducer(self, entry: RouteReport, versions: Versions, directory: Path) -> str:
        """Write a reproducer for the remaining failure, or else the one that the rewrite fixed. Return its path."""
        attempt = entry.after if entry.after.outcome.failed else entry.before
        if attempt is None or (diagnosis := attempt.blame) is None or diagnosis.job is None:
            return ""
        outcome = attempt.outcome
        if outcome.step == "load" or (outcome.status, outcome.step) == ("error", "capture"):
            return ""
        if outcome.suspects:
            outcome.notes.append("no reproducer was written: the recipe's calls do not trigger this failure")
            return ""
        suffix = f"\n\nAt {format_location(diagnosis.location)}: {diagnosis.code}" if diagnosis.location else ""
        label = f"The {entry.route} route, {self.job.precision}: {outcome.message}{suffix}"
        reduced_job = reduce_job(self.batch, diagnosis, outcome)
        reproducer_outcome = self.batch.compile_job(replace(reduced_job, reproducer=directory, label=label, save=None))
        if reproducer_outcome.failed:
            outcome.notes.append(f"no reproducer was written: {reproducer_outcome.message}")
        return "" if reproducer_outcome.failed else str(directory / "reproduce.py")

    def _check_settings(self, job: Job) -> list[str]:
        if not job.settings and job.opset is None:
            return []
        reply = self.batch.run_task("routes.registry.check_settings", job, self.request.routes, self.batch.environment)
        if reply.status != "finished":
            raise CodemodError(f"cannot read the settings that the compilers take: {reply.reason}")
        return list(reply.value)

    def _check_earlier_versions(self) -> list[str]:
        """Reject code that the revision lacks, which would be compared with itself. Only the recipe may be new."""
        versions, executed_lines = self.request.versions, self.reference.executed_lines
        if not (unmatched := [path for path in versions.unmatched if path in executed_lines]):
            return []
        recipe = os.path.realpath(find_recipe_file(self.job.recipe))
        if unmatched == [recipe] and not executed_lines.keys().isdisjoint(versions.matched):
            name = format_relative_path(recipe)
            return [f"{name} has no version in {versions.revision}, so its own code was not compared"]
        raise versions.create_missing_version_error(
            format_relative_path(next((path for path in unmatched if path != recipe), recipe))
        )


def _get_cache_key(job: Job) -> object:
    return repr(job), frozenset(job.sources.items())
