"""A best-first search for a plan that makes one route pass. It expands the plan with the most progress."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from trt_codemod.core.routes import Route
from trt_codemod.repairer import progress
from trt_codemod.repairer.candidate_generation import CandidateGenerator
from trt_codemod.repairer.evaluator import Plan, PlanEvaluator
from trt_codemod.repairer.report import TriedCandidate, describe_candidate
from trt_codemod.verifier.protocol.jobs import Outcome
from trt_codemod.verifier.report import RouteAttempt

_BEAM_WIDTH = 2
"""The number of candidates of one round that are expanded, among those that change the failure."""


@dataclass
class SearchState:
    plan: Plan
    outcome: Outcome
    depth: int = 0
    attempt: RouteAttempt | None = None
    """The best diagnosis so far."""
    tried: list[TriedCandidate] = field(default_factory=list)
    rounds: Iterator[list[Plan]] | None = None

    @property
    def priority(self) -> tuple[int, int, int]:
        return progress.get_stage_index(self.outcome), self.outcome.input_set, self.depth


class PlanSearch:
    """`best` remains valid if the budget ends the search. The `passing_routes` must keep passing."""

    def __init__(self, evaluator: PlanEvaluator, route: Route, start: Plan, passing_routes: list[Route]) -> None:
        self._evaluator, self._route, self._passing_routes = evaluator, route, passing_routes
        self._progress = evaluator.verification.progress
        self._visited = {start}
        self.best = SearchState(start, evaluator.compile_plan(start, route))

    def run_search(self) -> None:
        frontier = [self.best]
        while frontier and self.best.outcome.failed:
            state = max(frontier, key=lambda entry: entry.priority)
            if state.rounds is None:
                state.rounds = CandidateGenerator(self._evaluator, state.plan, self._route).generate_rounds(
                    partial(self._diagnose_state, state)
                )
            if state.outcome.cause == "environment" or (candidates := next(state.rounds, None)) is None:
                frontier.remove(state)
                continue
            frontier += self._expand_state(state, candidates)
            self.best = max([self.best, *frontier], key=lambda entry: entry.priority)
        if not self.best.outcome.failed and self.best.depth and progress.count_partitions(self.best.outcome):
            self._remove_fallbacks(self.best)

    def _diagnose_state(self, state: SearchState, localize: bool) -> RouteAttempt:
        if localize and self._evaluator.verification.request.narrow:
            self._progress(f"{self._route}: looking for the line")
        elif state.attempt is not None:
            return state.attempt
        state.attempt = self._evaluator.diagnose_plan(state.plan, self._route, localize=localize)
        return state.attempt

    def _expand_state(self, state: SearchState, candidates: list[Plan]) -> list[SearchState]:
        """Return the best `candidates` among those that resolve the failure or change it."""
        evaluator, plans = self._evaluator, []
        for addition in candidates:
            if (plan := state.plan | addition) not in self._visited:
                validated = evaluator.validate_plan(plan)
                rejected = [part for part in addition.split_parts() if part.fixes & evaluator.rejected.keys()]
                state.tried += [describe_candidate(part, evaluator) for part in rejected]
                plans += [validated] if validated and validated not in self._visited else []
                self._visited |= {plan, validated or plan}
        outcomes = dict(
            evaluator.verification.batch.map_in_threads(lambda plan: evaluator.compile_plan(plan, self._route), plans)
        )
        signature, changed = evaluator.get_signature(state.plan, state.outcome), []
        for plan in plans:
            outcome = outcomes[plan]
            is_same = outcome.failed and evaluator.get_signature(plan, outcome) == signature
            is_same = is_same and not progress.has_smaller_error(outcome, state.outcome)
            state.tried.append(describe_candidate(plan - state.plan, evaluator, outcome, is_same=is_same))
            self._progress(f"{self._route}: {state.tried[-1].what}: {state.tried[-1].result}")
            if not is_same and outcome.cause != "environment":
                changed.append(SearchState(plan, outcome, state.depth + 1))
        fastest = min(
            (successor.outcome.latency_ms for successor in changed if successor.outcome.latency_ms), default=1.0
        )
        selected: list[SearchState] = []
        for successor in sorted(changed, key=lambda successor: self._compute_cost(successor, fastest)):
            has_capacity = len(selected) < _BEAM_WIDTH and all(other.outcome.failed for other in selected)
            if has_capacity and evaluator.passes_routes(successor.plan, self._passing_routes):
                selected.append(successor)
        return selected

    def _compute_cost(self, state: SearchState, fastest: float) -> tuple[int, ...]:
        outcome, patch_size = state.outcome, len(self._evaluator.catalog.build_report(state.plan.fixes).patch())
        restriction_count = sum(fix.restricts_inputs for fix in state.plan.fixes)
        speed = progress.count_partitions(outcome), progress.get_latency_rank(outcome, fastest)
        return -progress.get_stage_index(outcome), restriction_count, *speed, patch_size

    def _remove_fallbacks(self, state: SearchState) -> None:
        """Accept further edits only if they remove every fallback to PyTorch."""
        attempt = self._evaluator.diagnose_plan(state.plan, self._route, localize=False)
        for addition in CandidateGenerator(self._evaluator, state.plan, self._route).generate_fallback_plans(attempt):
            for successor in self._expand_state(state, [addition]):
                if not successor.outcome.failed and not progress.count_partitions(successor.outcome):
                    self.best = successor
                    return
