"""One repair: search on each route, minimise, request consent, and verify on new inputs. It writes no source."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from trt_codemod.core.routes import EXPORT_TARGETS, Route, get_target_routes
from trt_codemod.linter.report import Report
from trt_codemod.repairer.budget import Budget, BudgetExceeded, MeteredBatch
from trt_codemod.repairer.evaluator import Plan, PlanEvaluator
from trt_codemod.repairer.fix_catalog import CandidateFix, FixCatalog
from trt_codemod.repairer.minimization import PlanMinimizer, RouteFailure
from trt_codemod.repairer.report import NO_FIX_LEFT, RepairEdit, RepairReport, summarize_outcome
from trt_codemod.repairer.search import PlanSearch, SearchState
from trt_codemod.repairer.untested_findings import add_fixes, find_untested_fixes
from trt_codemod.verifier.process.executor import Batch
from trt_codemod.verifier.protocol.messages import format_relative_path
from trt_codemod.verifier.report import RouteAttempt, VerifyReport
from trt_codemod.verifier.request import Request
from trt_codemod.verifier.verification import Progress, Verification

ConsentPrompt = Callable[[RepairEdit], bool]

_MAX_SEEDS = 4


class RepairSession:
    """`ask` is called for each edit that needs consent, or for every edit if `review` is true."""

    def __init__(
        self,
        batch: Batch,
        request: Request,
        files: Iterable[Path],
        progress: Progress = lambda _: None,
        ask: ConsentPrompt | None = None,
        review: bool = False,
    ) -> None:
        self._batch, self._ask, self._review, self._progress = MeteredBatch(batch), ask, review, progress
        self._request = request = _add_default_targets(request, batch)
        self._verification = Verification(self._batch, request, progress)
        self._catalog = FixCatalog(self._verification, files)
        self._evaluator = PlanEvaluator(self._verification, self._catalog)
        precision = self._verification.reference.precision
        self._routes = [
            route for route in request.routes if not batch.environment.explain_unavailable_route(route, precision)
        ]
        self._accepted: set[CandidateFix] = set()
        self._plan = Plan()
        self._states: dict[Route, SearchState] = {}
        self._failures_without: dict[Plan, RouteFailure] = {}
        self._untested_fixes: dict[CandidateFix, str] = {}
        self._stop_reason = ""

    def run_repair(self, budget: Budget) -> RepairReport:
        unedited = self._evaluator.build_versions(Plan())
        baseline = dict(
            self._batch.map_in_threads(lambda route: self._verification.confirm_route(route, unedited), self._routes)
        )
        self._evaluator.passing_routes = {route for route in self._routes if not baseline[route].failed}
        for route in self._routes:
            self._progress(f"{route}: {summarize_outcome(baseline[route])}")
        while True:
            self._search_routes(budget)
            edits = {fix: self._describe_edit(fix) for fix in sorted(self._plan.fixes)}
            is_resolved = not any(state.outcome.failed for state in self._states.values())
            if is_resolved and not self._request_consent(edits):
                continue
            withheld = [edit for fix, edit in edits.items() if self._needs_consent(fix)]
            verified = self._verify_plan(may_save=not withheld)
            if (
                verified.verdict != "failed"
                or not is_resolved
                or self._stop_reason
                or len(self._evaluator.seeds) == _MAX_SEEDS
            ):
                break
            self._progress("it fails on new inputs, so the search goes on with those too")
            self._evaluator.seeds.append(len(self._evaluator.seeds))
            self._evaluator.passing_routes -= {entry.route for entry in verified.routes if entry.after.outcome.failed}
        for entry in verified.routes:
            entry.before = (
                RouteAttempt(baseline[entry.route]) if entry.route in baseline and self._plan != Plan() else None
            )
        return self._build_report(verified, list(edits.values()), withheld)

    def _search_routes(self, budget: Budget) -> None:
        evaluator, self._plan, self._states, self._failures_without = self._evaluator, Plan(), {}, {}
        self._batch.budget = budget
        try:
            for route in self._routes:
                passing = [
                    other
                    for other in self._routes
                    if other != route and not evaluator.compile_plan(self._plan, other).failed
                ]
                search = PlanSearch(evaluator, route, self._plan, passing)
                try:
                    search.run_search()
                finally:
                    self._plan, self._states[route] = search.best.plan, search.best
        except BudgetExceeded as spent:
            self._stop_reason = str(spent)
        minimizer = PlanMinimizer(evaluator, self._plan, self._routes)
        with suppress(BudgetExceeded):
            minimizer.minimize_plan()
        self._plan, self._failures_without = minimizer.plan, minimizer.failures_without
        with suppress(BudgetExceeded):
            self._fix_untested_findings()
        self._batch.budget = None
        for route in self._routes:  # One route's edit may have fixed another route whose search failed.
            state = self._states.get(route)
            if state is None or (state.outcome.failed and not evaluator.compile_plan(self._plan, route).failed):
                self._states[route] = SearchState(self._plan, evaluator.compile_plan(self._plan, route))

    def _fix_untested_findings(self) -> None:
        """Run after minimisation, which would drop each fix whose defect the calls do not trigger."""
        evaluator = self._evaluator
        if any(state.outcome.failed for state in self._states.values()):
            return
        self._untested_fixes = find_untested_fixes(evaluator, self._plan, self._routes)
        if self._untested_fixes:
            self._progress("adding the safe fixes of the findings that no call tests")
            self._plan = add_fixes(evaluator, self._plan, self._routes, frozenset(self._untested_fixes))

    def _needs_consent(self, fix: CandidateFix) -> bool:
        return fix.restricts_inputs and not self._request.options.unsafe_fixes and fix not in self._accepted

    def _request_consent(self, edits: dict[CandidateFix, RepairEdit]) -> bool:
        """Return False as soon as the user declines an edit, which is then excluded from the search."""
        for fix, edit in edits.items():
            if self._ask and fix not in self._accepted and (self._review or self._needs_consent(fix)):
                if not self._ask(edit):
                    self._evaluator.rejected[fix] = "you declined it"
                    return False
                self._accepted.add(fix)
        return True

    def _verify_plan(self, *, may_save: bool) -> VerifyReport:
        """A model that needed no edit had no search, so it needs no new inputs."""
        seed = len(self._evaluator.seeds) if self._plan != Plan() else self._evaluator.seeds[-1]
        if seed not in self._evaluator.seeds:
            self._progress("verifying on inputs and sizes that the search did not use")
        request = self._evaluator.get_verification(self._plan, seed).request
        request = replace(request, job=request.job if may_save else replace(request.job, save=None), narrow=False)
        report = self._verification.replace_request(request).build_report(
            self._evaluator.build_versions(self._plan), original=False
        )
        for entry in report.routes:
            state = self._states.get(entry.route)
            if state and state.attempt and state.outcome.failed and entry.after.outcome.step == state.outcome.step:
                entry.after = state.attempt
        return report

    def _describe_edit(self, fix: CandidateFix) -> RepairEdit:
        route, outcome = self._failures_without.get(Plan(frozenset({fix})), (None, None))
        return RepairEdit(
            fix.path,
            fix.line,
            fix.rule,
            fix.message,
            cured=self._untested_fixes.get(fix, "") if outcome is None else f"on {route}, {summarize_outcome(outcome)}",
            assumes=fix.reason.removeprefix("assumes that "),
            restricts_inputs=fix.restricts_inputs,
            in_library=self._catalog.is_library(Path(fix.path)),
            diff=self._catalog.build_report([fix]).patch().decode(errors="replace"),
        )

    def _build_report(
        self, verified: VerifyReport, edits: list[RepairEdit], withheld: list[RepairEdit]
    ) -> RepairReport:
        files, is_library = self._catalog.build_report(self._plan.fixes).files, self._catalog.is_library
        required = {key: value for item in verified.required_settings.values() for key, value in item.items()}
        settings = required | dict(sorted(self._plan.settings, key=str))
        report = RepairReport(verified, edits, settings, needs_consent=withheld)
        report.changes = Report([file for file in files if not is_library(file.path)])
        report.library_changes = Report([file for file in files if is_library(file.path)])
        report.compiles, report.builds = self._batch.compiles, self._batch.builds
        verified.warnings += self._catalog.warnings
        for entry in (item for item in verified.routes if item.after.outcome.failed and not item.missing):
            report.tried[entry.route] = list(dict.fromkeys(self._states[entry.route].tried))
            report.stopped = self._stop_reason or NO_FIX_LEFT
            location = entry.after.blame.location if entry.after.blame else None
            if location and not self._catalog.may_edit(Path(location.path)):
                verified.warnings.append(
                    f"{format_relative_path(location.path)} is not among the paths, so none of its lines was edited"
                )
        verified.warnings = list(dict.fromkeys(verified.warnings))
        return report


def _add_default_targets(request: Request, batch: Batch) -> Request:
    """Default to the export targets that the installed toolchain supports. None of them may be skipped."""
    if request.named_targets:
        return request
    available = tuple(
        target
        for target in EXPORT_TARGETS
        if not all(map(batch.environment.explain_unavailable_route, get_target_routes([target])))
    )
    return replace(request, options=replace(request.options, targets=available or EXPORT_TARGETS), named_targets=True)
