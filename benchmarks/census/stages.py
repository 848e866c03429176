"""The order of the measurements, and which cases share a model."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from census.cases import Case
from census.results import CaseKey, ResultLog
from census.sampling import SampledOperator
from census.table import ROUTES, Failures
from census.workers import CaseRunner
from trt_codemod.analysis.syntax.digest import compute_code_digest

NamedCase = tuple[str, Case]
MeasurementTask = Callable[[], None]


def run_tasks(tasks: Iterable[MeasurementTask], workers: int, runner_to_check: CaseRunner | None = None) -> None:
    if workers:
        with ThreadPoolExecutor(workers) as pool:
            if runner_to_check:
                pool.submit(runner_to_check.check_installation).result()
            list(pool.map(lambda task: task(), tasks))


def _split_batches[T](items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _list_passing_cases(log: ResultLog, operators: Iterable[SampledOperator], route: str) -> list[NamedCase]:
    named_cases = ((operator.name, case) for operator in operators for case in operator.cases)
    return [
        (name, case)
        for name, case in named_cases
        if log.has_passed(CaseKey(name, case.format_arguments(), route, "fixed"))
    ]


def create_static_tasks(runner: CaseRunner, operators: Sequence[SampledOperator]) -> Iterator[MeasurementTask]:
    for operator in operators:
        for route in ROUTES:
            yield partial(runner.measure_cases, [(operator.name, case) for case in operator.cases], route, "fixed")


def create_dynamic_tasks(runner: CaseRunner, operators: Sequence[SampledOperator]) -> Iterator[MeasurementTask]:
    return (
        partial(_measure_dynamic_sizes, runner, group, route)
        for group in _split_batches(operators, 6)
        for route in ROUTES
    )


def _measure_dynamic_sizes(runner: CaseRunner, operators: Sequence[SampledOperator], route: str) -> None:
    """Make all axes of one passing sample of each operator dynamic. Measure its other samples only if it fails."""
    named_cases = [
        (name, case) for name, case in _list_passing_cases(runner.log, operators, route) if "all" in case.larger_inputs
    ]
    first = list(dict(reversed(named_cases)).items())
    runner.measure_cases(first, route, "all")
    for name, case in first:
        if not runner.log.has_passed(CaseKey(name, case.format_arguments(), route, "all")):
            operator_cases = [pair for pair in named_cases if pair[0] == name]
            for sizes in ("batch", "image"):
                runner.measure_cases([pair for pair in operator_cases if sizes in pair[1].larger_inputs], route, sizes)


def create_gpu_tasks(
    runner: CaseRunner, failures: Mapping[str, Failures], operators: Sequence[SampledOperator]
) -> Iterator[MeasurementTask]:
    """Yield tasks that run on the GPU the cases that passed without one."""
    for group in _split_batches(operators, 8):
        named_cases = [(operator.name, case) for operator in group for case in operator.cases]
        for route in ROUTES:
            passing = [
                (name, case)
                for name, case in named_cases
                if f"{route}, fixed" not in failures[name][case.format_arguments()]
            ]
            yield partial(runner.measure_cases, passing, route, "fixed")


def list_replacement_cases(operators: Sequence[SampledOperator]) -> list[NamedCase]:
    """Return two samples of each replacement. Each name ends in a digest of the emitted code, to detect changes."""
    from census.rewriting import REPLACED_ENTRIES, rewrite_cases

    named_cases = []
    for operator in (operator for operator in operators if operator.name in REPLACED_ENTRIES):
        cases = rewrite_cases([_extend_minlength(case) for case in operator.cases])[:2]
        named_cases += [
            (f"{operator.name} {compute_code_digest(case.source[0])}", case) for case in cases if case.source
        ]
    return named_cases


def _extend_minlength(case: Case) -> Case:
    """The fix of `bincount` assumes that `minlength` covers every value."""
    if "minlength" not in case.kwargs:
        return case
    return replace(case, kwargs={**case.kwargs, "minlength": int(case.args[0].max()) + 1})


def create_replacement_tasks(runner: CaseRunner, named_cases: Sequence[NamedCase]) -> Iterator[MeasurementTask]:
    return (
        partial(runner.measure_cases, group, route, "fixed")
        for group in _split_batches(named_cases, 6)
        for route in ROUTES
    )
