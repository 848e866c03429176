"""Finds the statement that causes a failure by compiling the model's functions in isolation.

It needs many compiles. It is the only search that works on scripted code, and the fallback on the other routes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from trt_codemod.verifier.diagnosis.call_trace import CallTrace, Invocation, TracedStatement
from trt_codemod.verifier.diagnosis.worker_client import DiagnosisClient
from trt_codemod.verifier.protocol.jobs import Job, Location
from trt_codemod.verifier.protocol.submodels import Submodel

_MAX_SUBMODELS = 48
"""The limit for one round of compiles."""
_MAX_LAYERS = 6
_MAX_CONCURRENT_COMPILES = 8


@dataclass(frozen=True)
class ReductionResult:
    location: Location | None
    operator: str = ""
    within: str = ""
    """The smallest function that fails in isolation."""
    layer: str = ""
    """Set if that function is a `torch.nn` layer, which no change to the model's source can fix."""
    job: Job | None = None
    """The smallest job that still fails."""
    passing_layer: str = ""
    """Set if the statement only calls a `torch.nn` layer, which passes in isolation."""


class FunctionReducer:
    """`is_excluded` is true for lines that must not be reported, such as those of an emitted helper."""

    def __init__(self, client: DiagnosisClient, is_excluded: Callable[[Location], bool]) -> None:
        self._client, self._job, self._failure, self._is_excluded = client, client.job, client.failure, is_excluded

    def isolate_layer(self, location: Location) -> ReductionResult | None:
        """For a line that only calls `torch.nn` layers, return the result of compiling them in isolation."""
        if (trace := self._client.trace_calls()) is None:
            return None
        layers = [call for call in trace.invocations if call.is_builtin and call.caller == location]
        statement = next((match for _, match in _find_statements(location, trace)), None)
        if (
            statement is None
            or not layers
            or not set(statement.operators) <= {operator for candidate in layers for operator in candidate.operators}
        ):
            return None
        layers = _deduplicate_items(layers, lambda call: call.signature)
        if failing := self._find_failing_call(layers[:_MAX_LAYERS]):
            return self._build_result(None, None, failing, trace)
        return ReductionResult(location, passing_layer=layers[0].name.partition(".")[0]) if len(layers) == 1 else None

    def reduce_to_line(self, location: Location) -> Job | None:
        """Return a job for the function truncated after `location`, if it fails as the whole model does."""
        if (trace := self._client.trace_calls()) is None:
            return None
        jobs = [
            self._create_submodel_job(
                call, None if statement is trace.statements[call.index][-1] else statement.truncation_index
            )
            for call, statement in _find_statements(location, trace)
        ]
        index = self._find_failing_index(jobs[:_MAX_LAYERS])
        return None if index is None else jobs[index]

    def localize_failure(self) -> ReductionResult | None:
        if (trace := self._client.trace_calls()) is None:
            return None
        calls = [call for call in trace.invocations if not self._is_excluded(call.location)]
        user_calls = [call for call in calls if not call.is_builtin]
        # The outermost call is the whole model, which is known to fail.
        root = (
            user_calls[-1]
            if user_calls and [call for call in calls if call.parent is None] == user_calls[-1:]
            else None
        )
        failing_call = (
            self._find_failing_call(
                _deduplicate_items(
                    (candidate for candidate in user_calls if candidate is not root),
                    lambda candidate: candidate.path_key,
                )
            )
            or root
        )
        while True:
            statement = self._find_failing_statement(failing_call, trace) if failing_call else None
            # The callees of that statement may fail only with the shapes or settings that they have here.
            callees = [call for call in calls if _is_called_by(call, failing_call, statement)]
            failing_callee = self._find_failing_call(_deduplicate_items(callees, lambda call: call.signature))
            if failing_callee is None or failing_callee.is_builtin:
                result = self._build_result(failing_call, statement, failing_callee, trace)
                is_single_call = (
                    failing_callee is None and statement is not None and len(statement.operators) == len(callees) == 1
                )
                if result and is_single_call and callees[0].is_builtin:
                    return replace(result, passing_layer=callees[0].name.partition(".")[0])
                return result
            failing_call = failing_callee

    def _build_result(
        self,
        failing_call: Invocation | None,
        statement: TracedStatement | None,
        layer: Invocation | None,
        trace: CallTrace,
    ) -> ReductionResult | None:
        if layer is not None:
            name = layer.name.partition(".")[0]
            return ReductionResult(layer.caller, f"torch.nn.{name}", layer.name, name, self._create_submodel_job(layer))
        if failing_call is None or statement is None:
            return None
        operators = statement.operators
        is_last = statement is trace.statements[failing_call.index][-1]
        job = self._create_submodel_job(failing_call, None if is_last else statement.truncation_index)
        location = Location(failing_call.location.path, statement.line)
        return ReductionResult(
            location, ", ".join(operators) if len(operators) <= 4 else "", failing_call.name, job=job
        )

    def _create_submodel_job(self, call: Invocation, truncation_index: int | None = None) -> Job:
        return replace(self._job, submodel=Submodel(call.index, truncation_index, self._failure.input_set))

    def _find_failing_call(self, calls: list[Invocation]) -> Invocation | None:
        index = self._find_failing_index([self._create_submodel_job(call) for call in calls])
        return None if index is None else calls[index]

    def _find_failing_statement(self, call: Invocation, trace: CallTrace) -> TracedStatement | None:
        statements = trace.statements[call.index]
        if len(statements) < 2:
            return next(iter(statements), None)
        jobs = [self._create_submodel_job(call, statement.truncation_index) for statement in statements]
        index = self._find_failing_index(jobs)
        return None if index is None else statements[index]

    def _find_failing_index(self, jobs: Sequence[Job]) -> int | None:
        """Return the index of a job that fails as the whole model does, or in a way that extraction cannot cause."""
        jobs, batch_size, fallback_index = (
            jobs[:_MAX_SUBMODELS],
            min(max(2, self._client.batch.workers), _MAX_CONCURRENT_COMPILES),
            None,
        )
        for start in range(0, len(jobs), batch_size):
            for index, outcome in enumerate(self._client.compile_jobs(jobs[start : start + batch_size]), start):
                if self._client.is_same_failure(outcome):
                    return index
                if fallback_index is None and outcome.status in ("wrong", "crash"):
                    fallback_index = index
        return fallback_index


def _find_statements(location: Location, trace: CallTrace) -> Iterator[tuple[Invocation, TracedStatement]]:
    """Yield the innermost statement that contains `location`, for each distinct call that executes it."""
    for call in _deduplicate_items(
        (candidate for candidate in trace.invocations if candidate.location.path == location.path),
        lambda candidate: candidate.signature,
    ):
        for statement in trace.statements[call.index]:
            if statement.line <= location.line <= statement.end_line:
                yield call, statement
                break


def _is_called_by(call: Invocation, parent: Invocation | None, statement: TracedStatement | None) -> bool:
    if parent is None or call.parent != parent.index:
        return parent is None and call.parent is None
    return statement is None or (call.caller is not None and statement.line <= call.caller.line <= statement.end_line)


def _deduplicate_items[Item](items: Iterable[Item], key: Callable[[Item], str]) -> list[Item]:
    first: dict[str, Item] = {}
    for item in items:
        first.setdefault(key(item), item)
    return list(first.values())
