"""Runs the worker tasks of one diagnosis, and counts its compiles."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from trt_codemod.verifier.diagnosis.call_trace import CallTrace, PrefixEnd
from trt_codemod.verifier.diagnosis.classification import is_reported_late
from trt_codemod.verifier.diagnosis.records import Blocker, CaptureProfile, ScanResult
from trt_codemod.verifier.process.executor import Batch
from trt_codemod.verifier.protocol.jobs import Job, Outcome
from trt_codemod.verifier.protocol.submodels import Submodel

_PROFILE_TIMEOUT = 60


class DiagnosisClient:
    def __init__(self, batch: Batch, job: Job, failure: Outcome) -> None:
        self.batch, self.failure, self.compile_count = batch, failure, 0
        timeout = min(job.timeout, max(120, 4 * failure.seconds))
        self.job = replace(job, latency=False, save=None, audit=False, findings=(), timeout=timeout)
        self.errors: list[str] = []
        """The error of each diagnosis task that did not finish."""

    def compile_jobs(self, jobs: Sequence[Job]) -> list[Outcome]:
        """Compile `jobs` concurrently, and return their outcomes in order."""
        self.compile_count += len(jobs)
        outcomes = dict(self.batch.map_in_threads(lambda index: self.batch.compile_job(jobs[index]), range(len(jobs))))
        return [outcomes[index] for index in range(len(jobs))]

    def scan_model(self) -> ScanResult:
        scan: ScanResult = self._run_task("worker.tasks.scan_model", self.failure) or ScanResult()
        self.errors += scan.errors
        return scan

    def find_slowest_line(self) -> Blocker | None:
        """Return None if the capture is fast, which means that the compiler caused the timeout."""
        job = replace(self.job, timeout=min(self.job.timeout, _PROFILE_TIMEOUT))
        reply = self.batch.run_task(
            "diagnosis.worker.tasks.profile_capture", job, self.batch.get_reference(job), self.failure
        )
        profile: CaptureProfile | None = reply.value
        return (
            profile.slowest
            if profile and (reply.status == "timeout" or profile.seconds > self.job.timeout / 4)
            else None
        )

    def trace_calls(self) -> CallTrace | None:
        trace: CallTrace | None = self._run_task("worker.reduction.submodel.trace_calls", self.failure.input_set)
        return trace

    def compare_layers(self) -> list[Blocker]:
        """Return nothing on the script route: the operator calls of scripted code cannot be intercepted."""
        if self.job.route == "script":
            return []
        blockers, compile_count = self._run_task("worker.tasks.compare_layers", self.failure) or ([], 0)
        self.compile_count += compile_count
        return list(blockers)

    def bisect_prefix(self) -> PrefixEnd | None:
        """Bisect the forward pass for the shortest prefix that fails as the whole model does."""
        prefix_ends: list[PrefixEnd] = (
            [] if self.job.route == "script" else self._run_task("worker.tasks.list_prefix_ends", self.failure) or []
        )
        passing, failing, confirmed = -1, len(prefix_ends), False
        while failing - passing > 1:
            middle = (passing + failing) // 2
            submodel = Submodel(input_index=self.failure.input_set, last_operator_index=prefix_ends[middle].call_index)
            if self.is_same_failure(self.compile_jobs([replace(self.job, submodel=submodel)])[0]):
                failing, confirmed = middle, True
            else:
                passing = middle
        return prefix_ends[failing] if confirmed else None

    def is_same_failure(self, outcome: Outcome) -> bool:
        failure = self.failure
        if failure.status == "crash":
            # A malformed network crashes the builder or gives wrong numbers, depending on what follows it.
            return outcome.status in ("crash", "wrong")
        if is_reported_late(failure):
            # With nothing after it, the malformed layer fails in the builder, or gives wrong numbers.
            return outcome.status in ("crash", "wrong") or "Error Code" in f"{outcome.message}{outcome.detail}"
        if failure.status == "error":
            return (
                outcome.status == "error"
                and outcome.step == failure.step
                and _normalize_message(outcome) == _normalize_message(failure)
            )
        return outcome.status == failure.status

    def _run_task(self, task: str, argument: object) -> Any:
        """Return the last value that `task` posted, even if it did not finish."""
        reply = self.batch.run_task(f"diagnosis.{task}", self.job, self.batch.get_reference(self.job), argument)
        if reply.status != "finished":
            self.errors.append(reply.reason)
        return reply.value


def _normalize_message(outcome: Outcome) -> str:
    """Return the start of the message, without the names and sizes that differ in a submodel."""
    return re.sub(r"%[\w.]+|\S*\d\S*", "", outcome.message)[:60]
