"""Drops each edit and setting that a plan does not need, and records the failure without each of the others."""

from functools import reduce
from operator import or_

from trt_codemod.codemods import RULES
from trt_codemod.core.routes import Route
from trt_codemod.repairer import progress
from trt_codemod.repairer.evaluator import Plan, PlanEvaluator
from trt_codemod.verifier.protocol.jobs import Outcome

_MAX_LINEAR_SEARCH = 4
"""A group with more parts than this is first dropped as a whole, and then bisected."""

RouteFailure = tuple[Route, Outcome]


class PlanMinimizer:
    """`plan` remains valid if the budget ends the minimisation."""

    def __init__(self, evaluator: PlanEvaluator, plan: Plan, routes: list[Route]) -> None:
        self._evaluator, self._routes = evaluator, routes
        self._initial_plan = self.plan = plan
        self.failures_without: dict[Plan, RouteFailure] = {}

    def minimize_plan(self) -> None:
        if len(parts := self.plan.split_parts()) > 1:
            self._evaluator.verification.progress("dropping the edits that are not needed")
        # A build without the fix for an intermittent failure may pass by chance.
        intermittent = [part for part in parts if any(RULES[fix.rule].intermittent for fix in part.fixes)]
        self._drop_parts([part for part in parts if part not in intermittent])
        if intermittent and (regression := self._find_regression(self.plan - reduce(or_, intermittent))):
            self.failures_without |= dict.fromkeys(intermittent, regression)

    def _drop_parts(self, parts: list[Plan]) -> None:
        if len(parts) > _MAX_LINEAR_SEARCH:
            if self._find_regression(smaller := self.plan - reduce(or_, parts)) is None:
                self.plan = smaller
            else:
                self._drop_parts(parts[: len(parts) // 2])
                self._drop_parts(parts[len(parts) // 2 :])
            return
        regressions = dict(
            self._evaluator.verification.batch.map_in_threads(
                self._find_regression, [self.plan - part for part in parts]
            )
        )
        full_plan = self.plan
        for part in parts:
            # An edit that the whole plan needs is needed by a smaller one too.
            if regression := regressions.get(full_plan - part) or self._find_regression(self.plan - part):
                self.failures_without[part] = regression
            elif self._evaluator.validate_plan(smaller := self.plan - part) == smaller:
                self.plan = smaller

    def _find_regression(self, plan: Plan) -> RouteFailure | None:
        """Return the first route on which `plan` is worse than the initial plan."""
        evaluator = self._evaluator
        for route in self._routes:
            outcome, best = evaluator.compile_plan(plan, route), evaluator.compile_plan(self._initial_plan, route)
            if best.failed and outcome.failed:
                is_same = evaluator.get_signature(plan, outcome) == evaluator.get_signature(self._initial_plan, best)
                is_worse = not is_same or progress.has_smaller_error(best, outcome)
            else:
                is_worse = outcome.failed or (
                    not best.failed and not progress.count_partitions(best) and progress.count_partitions(outcome) > 0
                )
            if is_worse:
                return route, outcome
        return None
