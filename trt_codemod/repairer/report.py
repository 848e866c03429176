"""The edits of a repair, the candidates that failed, and the verdict."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from trt_codemod.config.options import SettingValue
from trt_codemod.core.routes import Route
from trt_codemod.files.patch_parser import add_patch_header
from trt_codemod.files.unified_diff import build_file_patch
from trt_codemod.linter.report import Report
from trt_codemod.project.boundaries import get_installed_name
from trt_codemod.verifier.protocol.jobs import Outcome
from trt_codemod.verifier.protocol.messages import format_relative_path
from trt_codemod.verifier.report import EXIT_CODES, Verdict, VerifyReport

if TYPE_CHECKING:
    from trt_codemod.repairer.evaluator import Plan, PlanEvaluator

JSON_VERSION = 1
NO_FIX_LEFT = "no cure is left"
_MAX_LOCATIONS = 3


@dataclass(frozen=True)
class RepairEdit:
    path: str
    line: int
    """Numbered as in the file before the repair."""
    rule: str
    message: str
    cured: str
    """How the model fails with every edit but this one. Empty if the budget ended before that was tried."""
    assumes: str
    restricts_inputs: bool
    """The export is wrong for inputs that violate `assumes`, so the edit needs consent."""
    in_library: bool
    diff: str = field(repr=False)
    """This edit alone, as a patch."""


@dataclass(frozen=True)
class TriedCandidate:
    what: str
    result: str


@dataclass
class RepairReport:
    verification: VerifyReport
    """The verification of the final source, on inputs that the search did not use. A failed route has its diagnosis."""
    edits: list[RepairEdit] = field(default_factory=list)
    settings: dict[str, SettingValue] = field(default_factory=dict)
    """The settings that the engine needs besides the edits, such as an opset."""
    changes: Report = field(default_factory=Report, repr=False)
    """The changes to the files that the user named."""
    library_changes: Report = field(default_factory=Report, repr=False)
    tried: dict[Route, list[TriedCandidate]] = field(default_factory=dict)
    """For each route that still fails, the candidates that did not fix it."""
    stopped: str = ""
    """Why the search stopped without a passing plan."""
    needs_consent: list[RepairEdit] = field(default_factory=list)
    compiles: int = 0
    builds: int = 0
    """The number of compiles that reached TensorRT on a GPU."""
    written: list[Path] = field(default_factory=list)
    patch_file: Path | None = None
    """Where the edits to installed packages were written."""
    errors: list[str] = field(default_factory=list)
    """Why a repair that passed could not be written."""

    @property
    def verdict(self) -> Verdict | Literal["needs-consent"]:
        verdict = self.verification.verdict
        return "needs-consent" if self.needs_consent and verdict != "failed" else verdict

    @property
    def exit_code(self) -> int:
        verdict = self.verdict
        return 2 if self.errors else 1 if verdict == "needs-consent" else EXIT_CODES[verdict]

    @property
    def libraries(self) -> list[str]:
        """The installed packages that have edits, as `import` names them."""
        names = (get_installed_name(file.path) or "" for file in self.library_changes.files)
        return list(dict.fromkeys(name.partition("/")[0].removesuffix(".py") for name in names))

    def patch(self) -> bytes:
        """The changes to the named files, for `git apply`."""
        return self.changes.patch()

    def library_patch(self) -> bytes:
        """The changes to installed packages, for `trt_codemod.patched`."""
        changes = ((get_installed_name(file.path) or "", file.change) for file in self.library_changes.files)
        patches = (build_file_patch(name, change.before, change.after) for name, change in changes if change)
        return add_patch_header(b"".join(patches))

    def to_json(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "verdict": self.verdict,
            "exit_code": self.exit_code,
            "edits": [asdict(edit) | {"needs_consent": edit in self.needs_consent} for edit in self.edits],
            "settings": self.settings,
            "patch": self.patch().decode(errors="replace"),
            "library_patch": self.library_patch().decode(errors="replace"),
            "written": list(map(str, self.written)),
            "patch_file": self.patch_file and str(self.patch_file),
            "tried": {route: list(map(asdict, tried)) for route, tried in self.tried.items()},
            **{name: getattr(self, name) for name in ("stopped", "errors", "compiles", "builds")},
            "verification": self.verification.to_json(),
        }


def summarize_outcome(outcome: Outcome) -> str:
    if outcome.failed:
        return f"{outcome.status}: {outcome.message}"
    fallback_operators = ", ".join(dict.fromkeys(operator.name for operator in outcome.left))
    return f"{outcome.status}, with {fallback_operators} left in PyTorch" if fallback_operators else outcome.status


def describe_candidate(
    addition: Plan, evaluator: PlanEvaluator, outcome: Outcome | None = None, *, is_same: bool = False
) -> TriedCandidate:
    """If `outcome` is None, `addition` is one fix that `evaluator` has rejected."""
    fixes = sorted(addition.fixes)
    locations = list(dict.fromkeys(f"{format_relative_path(fix.path)}:{fix.line}" for fix in fixes))
    location_list = ", ".join(locations[:_MAX_LOCATIONS]) + f" and {len(locations) - _MAX_LOCATIONS} more" * (
        len(locations) > _MAX_LOCATIONS
    )
    labels = [f"{key}={value}" for key, value in addition.settings]
    labels += [f"{', '.join(dict.fromkeys(fix.rule for fix in fixes))} at {location_list}"] * bool(fixes)
    if outcome is None:
        return TriedCandidate(", ".join(labels), evaluator.rejected[fixes[0]])
    return TriedCandidate(", ".join(labels), "the same failure" if is_same else summarize_outcome(outcome))
