"""The sources to compile for one rule, and their outcomes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from trt_codemod.analysis.syntax.digest import compute_code_digest
from trt_codemod.codemods.emit.registry import TARGET_SELECTIONS
from trt_codemod.codemods.emit.target_specialization import specialize_module
from trt_codemod.core.routes import ROUTE_TARGETS, ROUTES, Route, Target
from trt_codemod.core.rule import Rule
from trt_codemod.linter.rule_samples import generate_fix_variants, select_current_results
from trt_codemod.profiles.model import STATUSES, FixVariant, ResultsByRoute, RouteResult, RuleMeasurement
from trt_codemod.profiles.samples import get_sample_path
from trt_codemod.verifier.process.executor import Batch
from trt_codemod.verifier.protocol.jobs import SMOKE_TEST_RECIPE, Job, Outcome

_TIMEOUT = 120
_SLOWEST_FIRST: tuple[Route, ...] = ("dynamo", "onnx-dynamo", "script", "trace", "onnx")


@dataclass
class Sample:
    rule: Rule
    source: str
    variants: dict[str, list[tuple[Target, ...]]]
    """Each distinct rewrite, with the selections that give it."""
    outcomes: dict[tuple[str, Route], Outcome] = field(default_factory=dict)
    """By source and route."""
    reused: dict[str, ResultsByRoute] = field(default_factory=dict)
    """By source, the results of an earlier run that are not compiled again."""
    _compiled: dict[Target, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def from_rule(cls, rule: Rule) -> "Sample":
        return cls(rule, get_sample_path(rule).read_text(encoding="utf-8"), generate_fix_variants(rule.name))

    def reuse_results(self, recorded: RuleMeasurement | None) -> None:
        """Keep the results in `recorded` whose digests match the present sample and fix variants."""
        current = select_current_results(self.rule, recorded)
        after = {source: variant.after for source, variant in zip(self.variants, current.fix_variants, strict=True)}
        self.reused = {self.source: current.before, **after}

    def map_to_compiled_sources(self, route: Route) -> dict[str, str]:
        """Map the sample, and each fix variant for `route`, to the text that is compiled for it.

        Only TorchScript compiles unexecuted code. On other routes, variants that execute the same code share a compile.
        """
        target, first_by_key = ROUTE_TARGETS[route], dict[str, str]()
        if target not in self._compiled:
            variants = [
                variant
                for variant, selections in self.variants.items()
                if any(target in selection for selection in selections)
            ]
            keys = {
                variant: variant if target == "script" else compute_code_digest(specialize_module(target, variant))
                for variant in variants
            }
            self._compiled[target] = {variant: first_by_key.setdefault(key, variant) for variant, key in keys.items()}
        return {self.source: self.source, **self._compiled[target]}

    def list_pending_sources(self, route: Route) -> list[str]:
        """Return the texts to compile on `route`: one for each group of equivalent sources that lacks a result."""
        compiled = self.map_to_compiled_sources(route)
        return list(
            dict.fromkeys(text for source, text in compiled.items() if route not in self.reused.get(source, {}))
        )

    def build_measurement(self) -> RuleMeasurement:
        variants = [
            FixVariant(
                compute_code_digest(source),
                () if selections == TARGET_SELECTIONS else (*selections,),
                self._merge_results(source),
            )
            for source, selections in self.variants.items()
        ]
        return RuleMeasurement(compute_code_digest(self.source), self._merge_results(self.source), tuple(variants))

    def describe_failures(self) -> Iterator[str]:
        for source, selections in self.variants.items():
            name = self.rule.name + (f" for {','.join(selections[-1])}" if len(self.variants) > 1 else "")
            for route, result in self._collect_results(source).items():
                if result.effect:
                    outcome = next(candidate for key, candidate in self.outcomes.items() if key == (source, route))
                    message = (
                        outcome.message or f"leaves {', '.join(dict.fromkeys(result.fallback_operators))} in PyTorch"
                    )
                    yield f"{name}, {route}: {message}"

    def list_warnings(self) -> list[str]:
        routes: dict[str, list[Route]] = {}
        for (source, route), outcome in self.outcomes.items():
            if _is_inconclusive(outcome) and source == self.source:
                routes.setdefault(outcome.message, []).append(route)
        return [
            f"{self.rule.name} was not measured on {', '.join(dict.fromkeys(failed_routes))}: {message}"
            for message, failed_routes in routes.items()
        ]

    def discard_route(self, route: Route) -> None:
        self.outcomes = {key: outcome for key, outcome in self.outcomes.items() if key[1] != route}

    def _is_loadable(self, route: Route) -> bool:
        outcome = self.outcomes.get((self.source, route))
        return route in self.reused.get(self.source, {}) if outcome is None else not _is_inconclusive(outcome)

    def _merge_results(self, source: str) -> ResultsByRoute:
        return {**self.reused.get(source, {}), **self._collect_results(source)}

    def _collect_results(self, source: str) -> ResultsByRoute:
        measured = (route for route in ROUTES if self._is_loadable(route) and (source, route) in self.outcomes)
        outcomes = {route: self.outcomes[source, route] for route in measured}
        return {
            route: RouteResult(
                outcome.status, outcome.engines, tuple(sorted(operator.name for operator in outcome.left))
            )
            for route, outcome in outcomes.items()
            if outcome.status in STATUSES and outcome.cause != "environment"
        }


def _is_inconclusive(outcome: Outcome) -> bool:
    """A sample that this PyTorch cannot run, or that ran out of GPU memory, does not measure TensorRT."""
    return outcome.cause == "environment" or (outcome.step == "load" and outcome.status != "wrong")


def find_failing_controls(batch: Batch, routes: Sequence[Route]) -> dict[Route, str]:
    """Return the routes on which even a trivial model fails, each with the error message."""
    jobs = [Job(SMOKE_TEST_RECIPE, route, latency=False, timeout=_TIMEOUT) for route in routes]
    return {job.route: outcome.message for job, outcome in batch.run_jobs(jobs) if outcome.failed}


def compile_samples(
    batch: Batch, samples: Sequence[Sample], routes: Sequence[Route], progress: Callable[[int, int], None] | None = None
) -> None:
    """Store the outcome of each pending source in its sample."""
    by_name = {sample.rule.name: sample for sample in samples}
    # Route by route, so that the samples' eager runs, which every other job waits for, start together.
    jobs = [
        Job(
            str(get_sample_path(pending.rule)),
            route,
            {get_sample_path(pending.rule): source},
            latency=False,
            timeout=_TIMEOUT,
            label=name,
        )
        for route in sorted(routes, key=_SLOWEST_FIRST.index)
        for name, pending in by_name.items()
        for source in pending.list_pending_sources(route)
    ]
    for done_count, (job, outcome) in enumerate(batch.run_jobs(jobs), 1):
        (source,) = job.sources.values()
        sample = by_name[job.label]
        sample.outcomes |= {
            (variant, job.route): outcome
            for variant, compiled in sample.map_to_compiled_sources(job.route).items()
            if compiled == source
        }
        if progress:
            progress(done_count, len(jobs))
