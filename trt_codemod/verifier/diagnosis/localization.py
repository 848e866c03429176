"""Chooses how to locate a failure: first the detectors that need no compile, then the searches that need few."""

from collections.abc import Callable
from dataclasses import replace

from trt_codemod.verifier.diagnosis.classification import classify_outcome, is_guard_failure, is_reported_late
from trt_codemod.verifier.diagnosis.function_reduction import FunctionReducer, ReductionResult
from trt_codemod.verifier.diagnosis.records import Blocker, CandidateCause, ScanResult
from trt_codemod.verifier.diagnosis.worker_client import DiagnosisClient
from trt_codemod.verifier.protocol.jobs import Location


class FailureLocator:
    """Lines are numbered as in the text that ran. `is_excluded` is true for those that must not be reported."""

    def __init__(self, client: DiagnosisClient, is_excluded: Callable[[Location], bool], *, localize: bool) -> None:
        self._client, self._failure, self._is_excluded, self._localize = client, client.failure, is_excluded, localize
        self.reduction: ReductionResult | None = None
        """Set if functions were compiled in isolation to find the first blocker."""

    def find_blockers(self) -> list[Blocker]:
        """Return the blockers, the cause of the failure first. That one has an empty stack if no line was found."""
        failure = self._failure
        reported = Blocker(classify_outcome(failure), tuple(failure.frames), failure.operator)
        if failure.suspects:
            return [
                Blocker(suspect.cause, suspect.stack, suspect.operator, suspect.message) for suspect in failure.suspects
            ]
        if failure.status == "no-engine":
            fallbacks = [
                Blocker(reported.cause, (operator.location,), operator.name)
                for operator in failure.left
                if operator.location
            ]
            return self._filter_reportable_blockers(fallbacks) or self._bisect_failure(reported) or [reported]
        if failure.status == "timeout":
            slowest = None if failure.step == "load" else self._client.find_slowest_line()
            return self._filter_reportable_blockers([slowest] if slowest else []) or [reported]
        if not self._can_be_traced() or (self._filter_reportable_blockers([reported]) and not self._localize):
            return [reported]
        scan = self._client.scan_model()
        first = (
            self._locate_wrong_result(scan, reported)
            if failure.status == "wrong"
            else self._locate_error(scan, reported)
        )
        detected = [candidate.blocker for candidate in (*scan.specializations, *scan.precision) if candidate.is_certain]
        return [*(first or [reported]), *self._filter_reportable_blockers([*scan.nodes, *detected, *scan.state])]

    def _can_be_traced(self) -> bool:
        failure = self._failure
        # Scripting compiles a whole class with its attributes, so every submodel would fail in the same way.
        unscriptable = (self._client.job.route, failure.step, failure.status) == ("script", "capture", "error")
        never_ran = failure.step == "load" and failure.status != "wrong"
        return not (unscriptable or never_ran or failure.cause == "environment" or failure.status == "missing")

    def _locate_wrong_result(self, scan: ScanResult, reported: Blocker) -> list[Blocker]:
        certain = [candidate.blocker for candidate in scan.precision if candidate.is_certain]
        possible = self._filter_reportable_blockers([candidate.blocker for candidate in scan.precision])
        if self._failure.cause == "state" and (matches := self._filter_reportable_blockers(scan.state)):
            return matches
        if self._failure.cause == "overflow" or (self._failure.cause == "noise" and possible):
            return self._filter_reportable_blockers(certain) or possible
        specializations = self._filter_by_failing_input(scan.specializations)
        if matches := self._filter_reportable_blockers(
            [entry.blocker for entry in specializations if entry.is_certain] or certain or scan.state
        ):
            return matches
        possible += self._filter_reportable_blockers([candidate.blocker for candidate in specializations])
        # The layerwise comparison shows where the engine is wrong, and a candidate on the same line gives the cause.
        reasons = {blocker.stack[0]: blocker for blocker in reversed(possible)}
        mismatches = self._filter_reportable_blockers(self._client.compare_layers()) if self._localize else []
        matches = [reasons.get(blocker.stack[0], blocker) for blocker in mismatches]
        return matches or possible[:1] or self._reduce_failure(reported)

    def _locate_error(self, scan: ScanResult, reported: Blocker) -> list[Blocker]:
        failure = self._failure
        rejected = self._filter_reportable_blockers(
            [*scan.nodes[:1], *([] if is_reported_late(failure) else [reported])]
        )[:1]
        if rejected and rejected[0].cause == "unsupported-operator":
            return rejected
        data_dependent = [candidate for candidate in scan.specializations if not candidate.failing_inputs]
        if failure.step == "run" or failure.input_set or (is_guard_failure(failure) and not rejected):
            specialized = self._filter_by_failing_input(scan.specializations) or [
                entry for entry in scan.specializations if entry.failing_inputs
            ]
            if matches := self._filter_reportable_blockers(
                [entry.blocker for entry in sorted(specialized, key=lambda entry: not entry.is_certain)]
            ):
                return matches[:1]
        # A data-dependent size fails where it is used, and must be fixed where it originates.
        line = rejected[0].stack[0] if rejected else None
        was_reached = is_guard_failure(failure) or failure.step != "capture"
        origins = [
            entry.blocker
            for entry in data_dependent
            if (entry.is_certain and was_reached) or line in entry.dependent_lines
        ]
        if matches := self._filter_reportable_blockers(origins)[:1] or rejected:
            return matches
        return self._bisect_failure(reported) or self._filter_reportable_blockers([reported])

    def _filter_by_failing_input(self, candidates: list[CandidateCause]) -> list[CandidateCause]:
        return [candidate for candidate in candidates if self._failure.input_set in candidate.failing_inputs]

    def _bisect_failure(self, reported: Blocker) -> list[Blocker]:
        if self._localize and self._failure.status != "no-engine" and (prefix_end := self._client.bisect_prefix()):
            keeps_operator = reported.operator and not is_reported_late(self._failure)
            operator = reported.operator if keeps_operator else ", ".join(prefix_end.operators[:4])
            if matches := self._filter_reportable_blockers(
                [replace(reported, stack=prefix_end.stack, operator=operator)]
            ):
                return matches
        return self._reduce_failure(reported)

    def _reduce_failure(self, reported: Blocker) -> list[Blocker]:
        reduction = self.reduction = (
            FunctionReducer(self._client, self._is_excluded).localize_failure() if self._localize else None
        )
        if reduction is None or reduction.location is None:
            return []
        replaces_operator = reduction.layer or is_reported_late(self._failure) or not reported.operator
        return [
            replace(
                reported,
                stack=(reduction.location,),
                operator=reduction.operator if replaces_operator else reported.operator,
            )
        ]

    def _filter_reportable_blockers(self, blockers: list[Blocker]) -> list[Blocker]:
        """Return the `blockers` that have a reportable line, without their excluded frames."""
        return [blocker for blocker in map(self.remove_excluded_frames, blockers) if blocker.stack]

    def remove_excluded_frames(self, blocker: Blocker) -> Blocker:
        return replace(blocker, stack=tuple(frame for frame in blocker.stack if not self._is_excluded(frame)))
