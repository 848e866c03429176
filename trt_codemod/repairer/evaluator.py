"""A candidate repair plan, and its evaluation in eager PyTorch and by the compilers."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from trt_codemod.config.options import SettingValue
from trt_codemod.core.errors import CodemodError
from trt_codemod.core.routes import Route
from trt_codemod.repairer.fix_catalog import CandidateFix, FixCatalog
from trt_codemod.repairer.progress import get_failure_signature
from trt_codemod.verifier.protocol.jobs import Outcome
from trt_codemod.verifier.report import RouteAttempt
from trt_codemod.verifier.sources.versions import Versions
from trt_codemod.verifier.verification import Verification

Setting = tuple[str, SettingValue]
JOB_FIELDS = ("opset", "fold_batch_norm", "fold_sizes")
"""Any other key of a plan's settings is passed to the compiler."""


@dataclass(frozen=True)
class Plan:
    fixes: frozenset[CandidateFix] = frozenset()
    settings: frozenset[Setting] = frozenset()

    def __or__(self, other: "Plan") -> "Plan":
        return Plan(self.fixes | other.fixes, self.settings | other.settings)

    def __sub__(self, other: "Plan") -> "Plan":
        return Plan(self.fixes - other.fixes, self.settings - other.settings)

    def split_parts(self) -> list["Plan"]:
        settings = [Plan(settings=frozenset({setting})) for setting in sorted(self.settings, key=str)]
        return settings + [Plan(frozenset({fix})) for fix in sorted(self.fixes)]


@dataclass
class PlanEvaluator:
    """A plan must pass for every seed. Each seed generates different inputs and sizes."""

    verification: Verification
    catalog: FixCatalog
    seeds: list[int] = field(default_factory=lambda: [0])
    rejected: dict[CandidateFix, str] = field(default_factory=dict)
    """The fixes that are excluded from the search, each with the reason."""
    passing_routes: set[Route] = field(default_factory=set)
    """The routes on which the unedited model passes. They are built with upstream's defaults, not for diagnosis."""
    _verifications: dict[object, Verification] = field(default_factory=dict)
    _eager_errors: dict[object, str] = field(default_factory=dict)

    def build_versions(self, plan: Plan) -> Versions:
        return self.catalog.build_versions(plan.fixes)

    def get_verification(self, plan: Plan, seed: int) -> Verification:
        """Raises CodemodError if the installed compiler lacks one of the plan's settings."""
        key = (plan.settings, seed)
        if not plan.settings and seed == self.verification.job.seed:
            return self.verification
        if key not in self._verifications:
            fields: dict[str, Any] = {name: value for name, value in plan.settings if name in JOB_FIELDS}
            compiler_settings = tuple(
                setting for setting in sorted(plan.settings, key=str) if setting[0] not in JOB_FIELDS
            )
            settings = self.verification.job.settings + compiler_settings
            self._verifications[key] = self.verification.replace_job_fields(seed=seed, settings=settings, **fields)
        return self._verifications[key]

    def validate_plan(self, plan: Plan) -> Plan | None:
        """Return `plan` without the fixes that change the eager result, or None if it cannot be built."""
        try:
            self.get_verification(plan, self.seeds[0])
        except CodemodError:
            return None
        plan = replace(plan, fixes=plan.fixes.difference(self.rejected))
        if self._find_eager_error(plan.fixes):
            self.rejected |= {fix: reason for fix in sorted(plan.fixes) if (reason := self._find_eager_error([fix]))}
            plan = replace(plan, fixes=plan.fixes.difference(self.rejected))
        return None if self._find_eager_error(plan.fixes) else plan

    def compile_plan(self, plan: Plan, route: Route) -> Outcome:
        return self._find_first_failure(plan, route)[1]

    def passes_routes(self, plan: Plan, routes: list[Route]) -> bool:
        outcomes = dict(self.verification.batch.map_in_threads(lambda route: self.compile_plan(plan, route), routes))
        return not any(outcome.failed for outcome in outcomes.values())

    def get_signature(self, plan: Plan, outcome: Outcome) -> object:
        return get_failure_signature(outcome, self.build_versions(plan))

    def diagnose_plan(self, plan: Plan, route: Route, *, localize: bool) -> RouteAttempt:
        return self._find_first_failure(plan, route)[0].attempt_route(
            route, self.build_versions(plan), localize=localize
        )

    def _find_first_failure(self, plan: Plan, route: Route) -> tuple[Verification, Outcome]:
        for seed in self.seeds:
            verification = self.get_verification(plan, seed)
            build = verification.confirm_route if route in self.passing_routes else verification.compile_route
            if (outcome := build(route, self.build_versions(plan))).failed:
                break
        return verification, outcome

    def _find_eager_error(self, fixes: Iterable[CandidateFix]) -> str:
        selected = frozenset(fixes)
        key = (selected, tuple(self.seeds))
        if selected and key not in self._eager_errors:
            try:
                versions = self.catalog.build_versions(selected)
                errors = (
                    self.get_verification(Plan(), seed).compare_eager_outputs(versions).mismatch for seed in self.seeds
                )
                self._eager_errors[key] = next(
                    (f"it changes the result in PyTorch: {message}" for message in errors if message), ""
                )
            except CodemodError as error:
                self._eager_errors[key] = str(error)
        return self._eager_errors.get(key, "")
