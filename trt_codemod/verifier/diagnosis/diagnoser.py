"""Diagnoses one failure, and returns a record of its blockers. `verifier.explanation` matches those with rules."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from trt_codemod.core.source import split_lines
from trt_codemod.verifier.diagnosis.classification import SIZE_INTO_ENGINE, is_reported_late
from trt_codemod.verifier.diagnosis.function_reduction import FunctionReducer, ReductionResult
from trt_codemod.verifier.diagnosis.localization import FailureLocator
from trt_codemod.verifier.diagnosis.records import Blocker, Diagnosis
from trt_codemod.verifier.diagnosis.user_frames import read_job_text
from trt_codemod.verifier.diagnosis.worker_client import DiagnosisClient
from trt_codemod.verifier.process.executor import Batch
from trt_codemod.verifier.protocol.jobs import Job, Location, Outcome

_OPERATOR_CAUSES = ("wrong-result", "crash", "capture-error", "build-error", "run-error", "unsupported-operator")


@dataclass(frozen=True)
class Workaround:
    """A field of `Job` that avoids a known bug of the TorchScript frontend."""

    setting: str
    outcome: Outcome
    """The outcome with `setting` enabled."""


@dataclass(frozen=True)
class FailureRecord:
    job: Job
    """The job that was diagnosed, without the stages that a diagnosis does not need."""
    compile_count: int
    errors: list[str]
    """The error of each worker task that did not finish."""
    blockers: tuple[Blocker, ...] = ()
    """The cause of the failure comes first. Lines are numbered as in the text that ran."""
    reduction: ReductionResult | None = None
    """Set if functions or layers were compiled in isolation."""
    workaround: Workaround | None = None
    """If set, the failure is a bug of the toolchain, and `blockers` is empty."""


def diagnose_failure(
    batch: Batch,
    job: Job,
    outcome: Outcome,
    *,
    localize: bool,
    is_excluded: Callable[[Location], bool],
    is_explained: Callable[[Blocker], bool],
) -> FailureRecord:
    """Return the blockers behind `outcome`, without the frames for which `is_excluded` is true.

    If `localize` is false, nothing is compiled and a line that the compiler reports is accepted. If `is_explained` is
    true for the first blocker, the layers on its line are not compiled in isolation.
    """
    client, localize = DiagnosisClient(batch, job, outcome), localize and not outcome.suspects
    job = client.job
    if localize and (workaround := _find_workaround(client, is_excluded)):
        return FailureRecord(job, client.compile_count, client.errors, workaround=workaround)
    locator = FailureLocator(client, is_excluded, localize=localize)
    blockers = tuple(map(locator.remove_excluded_frames, locator.find_blockers()))
    first, reduction = blockers[0], locator.reduction
    is_unscriptable = job.route == "script" and outcome.step == "capture"
    may_be_layer = first.stack and first.cause in _OPERATOR_CAUSES and not is_unscriptable
    if localize and reduction is None and may_be_layer and not is_explained(first):
        reduction = FunctionReducer(client, is_excluded).isolate_layer(first.stack[0])
    return FailureRecord(client.job, client.compile_count, client.errors, blockers, reduction)


def reduce_job(batch: Batch, diagnosis: Diagnosis, outcome: Outcome) -> Job:
    """Return the job for the smallest submodel that fails in the same way, for a reproducer."""
    job, location = diagnosis.job, diagnosis.location
    assert job is not None
    if job.submodel is not None or location is None or diagnosis.cause not in _OPERATOR_CAUSES:
        return job
    # `location` is numbered as on disk, and submodels as in the text that ran.
    lines = split_lines(read_job_text(job, location.path))
    matches = [number for number, line in enumerate(lines, 1) if line.strip() == diagnosis.code]
    nearest = min(matches, key=lambda number: abs(number - location.line), default=location.line)
    reducer = FunctionReducer(DiagnosisClient(batch, job, outcome), lambda _: False)
    return reducer.reduce_to_line(Location(location.path, nearest)) or job


def _find_workaround(client: DiagnosisClient, is_excluded: Callable[[Location], bool]) -> Workaround | None:
    job, outcome = client.job, client.failure
    if job.route == "trace" and not job.fold_sizes and re.search(SIZE_INTO_ENGINE, outcome.detail):
        (folded,) = client.compile_jobs([replace(job, fold_sizes=True)])
        if not folded.failed:
            return Workaround("fold_sizes", folded)
    has_line = not all(map(is_excluded, outcome.frames))
    if job.route not in ("script", "trace") or job.fold_batch_norm or (has_line and not is_reported_late(outcome)):
        return None
    if not client.batch.get_reference(job).batch_norm_count or outcome.status == "timeout" or outcome.cause:
        return None
    # Otherwise the batch norm bug would make every submodel fail.
    client.job = replace(job, fold_batch_norm=True)
    if outcome.step not in ("compile", "run"):
        return None
    (folded,) = client.compile_jobs([client.job])
    return None if folded.failed and (folded.nan or not outcome.nan) else Workaround("fold_batch_norm", folded)
