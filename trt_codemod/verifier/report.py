"""The results of a verification, and the verdict that follows from them."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from trt_codemod.config.options import Precision, SettingValue
from trt_codemod.core.routes import Route
from trt_codemod.verifier.diagnosis.records import Diagnosis
from trt_codemod.verifier.protocol.environment import Environment
from trt_codemod.verifier.protocol.jobs import Location, Outcome, Untested

Verdict = Literal["verified", "passed-on-cpu", "failed", "no-tensorrt"]
EXIT_CODES: dict[Verdict, int] = {"verified": 0, "passed-on-cpu": 0, "failed": 1, "no-tensorrt": 3}
JSON_VERSION = 1
"""Incremented when a key of the JSON report is removed or changes its meaning."""


@dataclass
class RouteAttempt:
    outcome: Outcome
    blame: Diagnosis | None = None


@dataclass
class RouteReport:
    route: Route
    before: RouteAttempt | None
    """None when there is only one version."""
    after: RouteAttempt
    skipped: bool = False
    """The user did not name this route, and the toolchain lacks it or PyTorch can capture neither version for it."""
    reproducer: str = ""

    @property
    def missing(self) -> bool:
        return self.after.outcome.status == "missing"


@dataclass
class VerifyReport:
    recipe: str
    environment: Environment
    precision: Precision
    cpu: bool
    calls: int
    files: int = 0
    edits: int = 0
    eager_fault: str = ""
    """How the rewritten model differs from the original in eager."""
    eager_location: Location | None = None
    routes: list[RouteReport] = field(default_factory=list)
    never_ran: list[Location] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def verdict(self) -> Verdict:
        tried = [route for route in self.routes if not route.missing]
        outcomes = [route.after.outcome for route in tried if not route.skipped]
        if self.eager_fault or any(outcome.failed for outcome in outcomes):
            return "failed"
        if not outcomes:
            return "no-tensorrt" if self.routes and not tried else "failed"
        if any(route.missing and not route.skipped for route in self.routes):
            return "no-tensorrt"
        if all(outcome.status == "right" for outcome in outcomes):
            return "verified"
        return "passed-on-cpu" if self.cpu else "no-tensorrt"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def to_json(self) -> dict[str, Any]:
        def select_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            return {name: value for name, value in pairs if name not in ("job", "frames", "suspects")}

        head = {"version": JSON_VERSION, "verdict": self.verdict, "exit_code": self.exit_code}
        conditions = {
            "required_settings": self.required_settings,
            "untested": [asdict(entry) | {"routes": routes} for entry, routes in self.untested.items()],
            "stages_not_run": self.stages_not_run,
        }
        return head | asdict(self, dict_factory=select_fields) | conditions

    @property
    def required_settings(self) -> dict[Route, dict[str, SettingValue]]:
        """For each route that passed, the settings that the user's build must add to be the verified one."""
        return {
            route: settings for route, outcome in self._get_passed_routes() if (settings := outcome.required_settings)
        }

    @property
    def untested(self) -> dict[Untested, list[Route]]:
        """Each possible wrong result that no call decided, with the routes that passed regardless."""
        routes: dict[Untested, list[Route]] = {}
        for route, outcome in self._get_passed_routes():
            for entry in outcome.untested:
                routes.setdefault(entry, []).append(route)
        return routes

    @property
    def stages_not_run(self) -> dict[Route, list[str]]:
        return {route: outcome.stages_not_run for route, outcome in self._get_passed_routes() if outcome.stages_not_run}

    def _get_passed_routes(self) -> list[tuple[Route, Outcome]]:
        return [(entry.route, entry.after.outcome) for entry in self.routes if not entry.after.outcome.failed]
