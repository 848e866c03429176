"""Generates the candidates for one failure, in rounds from the most likely fix to the least likely."""

from collections.abc import Callable, Iterable, Iterator

from trt_codemod.codemods import RULES
from trt_codemod.core.routes import ROUTE_TARGETS, Route
from trt_codemod.repairer.evaluator import JOB_FIELDS, Plan, PlanEvaluator, Setting
from trt_codemod.repairer.fix_catalog import CandidateFix
from trt_codemod.verifier.explanation import find_rules_for_outcome
from trt_codemod.verifier.protocol.jobs import Location
from trt_codemod.verifier.report import RouteAttempt
from trt_codemod.verifier.sources.line_mapping import find_function_span, find_statement_span

_VALUE_DEPENDENT_CAUSES = ("data-dependent-branch", "data-dependent-size", "frozen-value")
_MIN_RULES_FOR_COMBINED_TRIAL = 3
"""With at least this many rules, one compile with all of their fixes precedes one compile for each."""
_SETTINGS: dict[Route, tuple[Setting, ...]] = {
    "script": (("fold_batch_norm", True),),
    "trace": (("fold_batch_norm", True), ("fold_sizes", True)),
    "dynamo": (("decompose_attention", True), ("use_fp32_acc", True)),
    "onnx": (("opset", 17), ("opset", 18)),
    "onnx-dynamo": (("opset", 18), ("opset", 23)),
}


class CandidateGenerator:
    """Each candidate is an addition to `plan`. Those of one round are compiled concurrently."""

    def __init__(self, evaluator: PlanEvaluator, plan: Plan, route: Route) -> None:
        self._evaluator, self._plan, self._route = evaluator, plan, route
        available = [fix for fix in evaluator.catalog.fixes if fix not in plan.fixes and fix not in evaluator.rejected]
        available = [fix for fix in available if ROUTE_TARGETS[route] in fix.targets]
        was_executed = evaluator.catalog.was_executed
        self._intermittent = [fix for fix in available if RULES[fix.rule].intermittent and was_executed(fix)]
        available = [fix for fix in available if not RULES[fix.rule].intermittent]
        self._unexecuted = [fix for fix in available if not was_executed(fix) and not fix.restricts_inputs]
        available = list(filter(was_executed, available))
        self._unrestricted = [fix for fix in available if not fix.restricts_inputs]
        self._restricting = [fix for fix in available if fix.restricts_inputs]

    def generate_rounds(self, diagnose: Callable[[bool], RouteAttempt]) -> Iterator[list[Plan]]:
        """The argument of `diagnose` is whether it may use compiles to localize the failure."""
        attempt = diagnose(False)
        matched_rules = {rule.name for rule in find_rules_for_outcome(attempt.outcome)}
        if any(RULES[name].intermittent for name in matched_rules):  # Any other candidate could pass by chance.
            yield self._plan_intermittent_fixes(diagnose(True))
            return
        yield self._plan_intermittent_fixes(attempt)
        defaults = [fix for fix in self._unrestricted if fix in self._evaluator.catalog.default_fixes]
        yield from self._generate_local_rounds(attempt, defaults)
        yield group_fixes_by_rule(
            self._select_fixes_in_spans(self._unexecuted, _get_stack_locations(attempt), find_statement_span)
        )
        yield group_fixes_by_rule(fix for fix in defaults if fix.rule in matched_rules)
        yield group_fixes_by_rule(fix for fix in (*self._unrestricted, *self._unexecuted) if fix.rule in matched_rules)
        yield [Plan(frozenset(fix for fix in defaults if fix.effect != "fallback"))]
        yield from self._generate_local_rounds(attempt, self._unrestricted)
        yield group_fixes_by_rule(
            self._select_fixes_in_spans(self._unrestricted, _get_stack_locations(attempt), find_function_span)
        )
        # No edit elsewhere and no setting lets an exporter capture value-dependent code.
        needs_values = attempt.blame is not None and attempt.blame.cause in _VALUE_DEPENDENT_CAUSES
        yield (group_fixes_by_rule(self._select_fixes_at_failure(self._restricting, attempt)) if needs_values else [])
        yield [Plan(frozenset(defaults))]
        plans_by_rule = group_fixes_by_rule(self._unrestricted)
        if len(plans_by_rule) < _MIN_RULES_FOR_COMBINED_TRIAL or self._may_be_resolved(
            attempt, Plan(frozenset(self._unrestricted))
        ):
            yield plans_by_rule
        # Localizing the failure takes more compiles than any round.
        attempt = diagnose(True)
        yield self._plan_intermittent_fixes(attempt)
        yield from self._generate_local_rounds(attempt, self._unrestricted)
        yield [
            Plan(settings=frozenset({pair})) for pair in _SETTINGS[self._route] if self._is_setting_available(pair[0])
        ]
        yield group_fixes_by_rule(self._select_fixes_at_failure(self._restricting, attempt))
        yield from self._generate_local_rounds(attempt, self._restricting)
        restricting = [fix for fix in self._restricting if fix in self._evaluator.catalog.default_fixes]
        yield group_fixes_by_rule(restricting)
        yield [Plan(frozenset([*defaults, *restricting]))]
        yield group_fixes_by_rule(self._restricting)

    def generate_fallback_plans(self, attempt: RouteAttempt) -> Iterator[Plan]:
        """Yield one fix for each line with a fallback operator; then also the default fixes around those lines."""
        defaults, locations = self._evaluator.catalog.default_fixes, _get_failure_locations(attempt)
        nearby = sorted(
            self._select_fixes_at_failure([*self._unrestricted, *self._intermittent], attempt),
            key=defaults.__contains__,
        )
        plan = Plan(frozenset({(fix.path, fix.line): fix for fix in nearby}.values()))
        yield plan
        yield plan | Plan(
            defaults.intersection(self._select_fixes_in_spans(self._unrestricted, locations, find_function_span))
        )

    def _plan_intermittent_fixes(self, attempt: RouteAttempt) -> list[Plan]:
        """Return the default fixes for intermittent failures and those at the failing line, if an engine ran."""
        nearby = self._select_fixes_at_failure(self._intermittent, attempt)
        fixes = self._evaluator.catalog.default_fixes.intersection(self._intermittent).union(nearby)
        return [Plan(fixes)] if fixes and attempt.outcome.step == "run" else []

    def _may_be_resolved(self, attempt: RouteAttempt, all_fixes: Plan) -> bool:
        """An error that persists with all fixes applied is resolved by none. A wrong result may be caused by a fix."""
        evaluator, before = self._evaluator, attempt.outcome
        if before.status == "wrong" or (plan := evaluator.validate_plan(self._plan | all_fixes)) is None:
            return True
        unfixed, fixed = evaluator.compile_plan(self._plan, self._route), evaluator.compile_plan(plan, self._route)
        return evaluator.get_signature(self._plan, unfixed) != evaluator.get_signature(plan, fixed)

    def _generate_local_rounds(self, attempt: RouteAttempt, fixes: list[CandidateFix]) -> Iterator[list[Plan]]:
        """A defect usually repeats: the width is frozen as well as the height, and the next layer overflows too."""
        locations = _get_failure_locations(attempt)
        rules = {fix.rule for fix in self._select_fixes_at_failure(fixes, attempt)}
        same_rule = [fix for fix in fixes if fix.rule in rules]
        yield group_fixes_by_rule(self._select_fixes_in_spans(same_rule, locations, find_function_span))
        yield [*group_fixes_by_rule(same_rule), Plan(frozenset(self._select_fixes_at_failure(same_rule, attempt)))]

    def _select_fixes_at_failure(self, fixes: list[CandidateFix], attempt: RouteAttempt) -> list[CandidateFix]:
        return self._select_fixes_in_spans(fixes, _get_failure_locations(attempt), find_statement_span)

    def _select_fixes_in_spans(
        self, fixes: list[CandidateFix], locations: list[Location], get_span: Callable[[str, int], range]
    ) -> list[CandidateFix]:
        spans = [
            (location.path, get_span(self._evaluator.catalog.get_text(location.path), location.line))
            for location in locations
        ]
        return [fix for fix in fixes if any(fix.path == path and fix.line in lines for path, lines in spans)]

    def _is_setting_available(self, key: str) -> bool:
        """Never override a setting that the user chose, and never fold dynamic sizes."""
        verification = self._evaluator.verification
        if key == "fold_sizes" and verification.options.dynamic:
            return False
        selected_keys = {*dict(self._plan.settings), *dict(verification.job.settings)}
        return key not in selected_keys and not (key in JOB_FIELDS and getattr(verification.job, key))


def group_fixes_by_rule(fixes: Iterable[CandidateFix]) -> list[Plan]:
    groups: dict[str, set[CandidateFix]] = {}
    for fix in fixes:
        groups.setdefault(fix.rule, set()).add(fix)
    return [Plan(frozenset(group)) for group in groups.values()]


def _get_failure_locations(attempt: RouteAttempt) -> list[Location]:
    locations = [blocker.location for blocker in attempt.blame.blockers] if attempt.blame else []
    return [location for location in locations or [operator.location for operator in attempt.outcome.left] if location]


def _get_stack_locations(attempt: RouteAttempt) -> list[Location]:
    blockers = attempt.blame.blockers if attempt.blame else []
    return [*_get_failure_locations(attempt), *(frame for blocker in blockers for frame in blocker.stack[:3])]
