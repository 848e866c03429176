"""A profile: the results of each rule's sample on one toolchain, before and after its fix. See docs/profiles.md."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple, get_args

from trt_codemod.core.findings import Effect
from trt_codemod.core.routes import ROUTES, TARGETS, Route, Target, get_target_routes

MeasuredStatus = Literal["right", "no-engine", "error", "crash", "timeout", "wrong"]
STATUSES: tuple[str, ...] = get_args(MeasuredStatus)

_EFFECTS: dict[str, Effect | None] = {
    "right": None,
    "no-engine": "fallback",
    "error": "error",
    "crash": "error",
    "timeout": "error",
    "wrong": "wrong",
}

SEVERITY = {"right": 0, "fallback": 1, "no-engine": 2, "error": 3, "crash": 3, "timeout": 3, "wrong": 4}
"""By `RouteResult.label`. A fix that raises this number on a route is a regression on that route."""

_CAST = "aten::to"
"""The TorchScript frontend leaves one in PyTorch for each int64 input, whatever the model does with it."""


class RouteResult(NamedTuple):
    """The result of one source on one route."""

    status: str
    engines: int = 0
    left: tuple[str, ...] = ()
    """Operators that stay in PyTorch."""

    @property
    def fallback_operators(self) -> list[str]:
        return [name for name in self.left if name != _CAST]

    @property
    def effect(self) -> Effect | None:
        return _EFFECTS[self.status] or ("fallback" if self.fallback_operators else None)

    @property
    def label(self) -> str:
        return "fallback" if self.status == "right" and self.effect else self.status

    def is_worse_than(self, other: RouteResult) -> bool:
        return SEVERITY[self.label] > SEVERITY[other.label]

    def resolves_failure(self, before: RouteResult) -> bool:
        if self.status != "right":
            return False
        return before.is_worse_than(self) or len(self.fallback_operators) < len(before.fallback_operators)


ResultsByRoute = Mapping[Route, RouteResult]
"""An unmeasured route is absent."""


class FixVariant(NamedTuple):
    """One distinct rewrite of a rule's sample."""

    digest: str
    selections: tuple[tuple[Target, ...], ...]
    """The selections of targets that produce this variant; empty if all do."""
    after: ResultsByRoute

    @property
    def targets(self) -> tuple[Target, ...]:
        """The smallest selection that produces this variant."""
        return min(self.selections, key=len, default=TARGETS)

    @property
    def routes(self) -> list[Route]:
        """The routes of every target for which this variant can be emitted."""
        return get_target_routes({target for selection in self.selections or [TARGETS] for target in selection})

    def covers_targets(self, targets: Iterable[Target]) -> bool:
        """Whether this variant was measured on some route of each of `targets`."""
        return all(not self.after.keys().isdisjoint(get_target_routes([target])) for target in targets)


class RuleMeasurement(NamedTuple):
    """The results of one rule's sample and of its fix variants."""

    digest: str
    before: ResultsByRoute
    fix_variants: tuple[FixVariant, ...] = ()

    def find_fix_variant(self, targets: Iterable[Target]) -> FixVariant | None:
        selected = set(targets)
        for variant in self.fix_variants:
            if not variant.selections or selected in map(set, variant.selections):
                return variant
        return None

    def list_failing_routes(self, targets: Iterable[Target]) -> list[Route]:
        return [route for route in get_target_routes(targets) if route in self.before and self.before[route].effect]

    def list_resolved_routes(self, variant: FixVariant, targets: Iterable[Target]) -> list[Route]:
        routes = [route for route in self.list_failing_routes(targets) if route in variant.after]
        return [route for route in routes if variant.after[route].resolves_failure(self.before[route])]

    def list_regressed_routes(self, variant: FixVariant, targets: Iterable[Target]) -> list[Route]:
        routes = [route for route in get_target_routes(targets) if route in self.before and route in variant.after]
        return [route for route in routes if variant.after[route].is_worse_than(self.before[route])]

    def merge_routes(self, other: RuleMeasurement, routes: Collection[Route]) -> RuleMeasurement:
        """Add the results that `other` has on `routes` for the same sample and fixes. Existing results are kept."""
        if other.digest != self.digest:
            return self

        def merge_results(existing: ResultsByRoute, added: ResultsByRoute) -> ResultsByRoute:
            return {**{route: added[route] for route in routes if route in added}, **existing}

        results_by_digest = {variant.digest: variant.after for variant in other.fix_variants}
        variants = tuple(
            variant._replace(after=merge_results(variant.after, results_by_digest.get(variant.digest, {})))
            for variant in self.fix_variants
        )
        return RuleMeasurement(self.digest, merge_results(self.before, other.before), variants)


class Toolchain(NamedTuple):
    torch: str
    torch_tensorrt: str | None
    tensorrt: str | None
    rtx: bool
    gpu: str

    def format_versions(self) -> str:
        parts = [
            f"torch {self.torch}",
            self.torch_tensorrt and f"Torch-TensorRT {self.torch_tensorrt}",
            self.tensorrt and f"TensorRT{'-RTX' * self.rtx} {self.tensorrt}",
            self.gpu,
        ]
        return ", ".join(filter(None, parts))


class Profile(NamedTuple):
    toolchain: Toolchain
    rules: Mapping[str, RuleMeasurement]

    @property
    def routes(self) -> list[Route]:
        """The routes on which anything was measured."""
        return [route for route in ROUTES if any(route in rule.before for rule in self.rules.values())]

    def fill_missing_routes(self, other: Profile) -> Profile:
        """Add the results of `other` on the routes for which this profile has no result at all."""
        missing = set(other.routes) - set(self.routes)
        if not missing:
            return self
        rules = {
            name: measurement.merge_routes(other.rules[name], missing) if name in other.rules else measurement
            for name, measurement in self.rules.items()
        }
        return Profile(self.toolchain, rules)
