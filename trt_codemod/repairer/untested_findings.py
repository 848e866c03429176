"""Adds the safe fix of each wrong-result finding that no call has tested."""

from trt_codemod.core.routes import Route
from trt_codemod.repairer.candidate_generation import group_fixes_by_rule
from trt_codemod.repairer.evaluator import Plan, PlanEvaluator
from trt_codemod.repairer.fix_catalog import CandidateFix


def find_untested_fixes(evaluator: PlanEvaluator, plan: Plan, routes: list[Route]) -> dict[CandidateFix, str]:
    """Return the safe fixes of the findings that `plan` leaves untested, each with the reason to apply it."""
    reasons: dict[tuple[str, int, str], str] = {}
    for route in routes:
        for entry in evaluator.compile_plan(plan, route).untested:
            if entry.rule and entry.location:
                location = evaluator.build_versions(plan).map_location_to_disk(entry.location, rewritten=True)
                reason = f"on {route}, a possible wrong result that stays untested: {entry.reason}"
                reasons.setdefault((location.path, location.line, entry.rule), reason)
    fixes = [fix for fix in evaluator.catalog.fixes if fix.fix == "safe" and fix not in plan.fixes] if reasons else []
    return {fix: reasons[key] for fix in fixes if (key := (fix.path, fix.line, fix.rule)) in reasons}


def add_fixes(evaluator: PlanEvaluator, plan: Plan, routes: list[Route], fixes: frozenset[CandidateFix]) -> Plan:
    """Return `plan` with those of `fixes` that keep each of `routes` passing: all at once, or else rule by rule."""

    def try_addition(base: Plan, addition: Plan) -> Plan | None:
        larger = evaluator.validate_plan(base | addition)
        if larger is None or not base.fixes <= larger.fixes:
            return None
        return larger if evaluator.passes_routes(larger, routes) else None

    if (complete := try_addition(plan, Plan(fixes))) is not None:
        return complete
    for addition in group_fixes_by_rule(sorted(fixes)):
        plan = try_addition(plan, addition) or plan
    return plan
