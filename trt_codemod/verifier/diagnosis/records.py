"""The failure records that the diagnosis produces."""

from dataclasses import dataclass, field
from typing import Literal

from trt_codemod.verifier.protocol.jobs import Job, Location

BlockerCause = Literal[
    "data-dependent-branch",
    "data-dependent-size",
    "frozen-size",
    "frozen-branch",
    "frozen-value",
    "overflow",
    "underflow",
    "rounding",
    "lost-state",
    "unsupported-operator",
    "capture-error",
    "build-error",
    "run-error",
    "crash",
    "timeout",
    "wrong-result",
    "unknown",
]
"""docs/finding-the-line.md defines each cause."""


@dataclass(frozen=True)
class Blocker:
    """One defect that prevents a correct engine.

    The diagnosis sets the first four fields. `FailureExplainer` adds the others, and numbers lines as on disk.
    """

    cause: BlockerCause
    stack: tuple[Location, ...] = ()
    """The model code that was running, innermost first."""
    operator: str = ""
    message: str = ""
    """What happens at this line. Empty if `Outcome.message` already describes it."""
    location: Location | None = None
    """The line to change: the innermost frame of `stack` in the model's own code."""
    code: str = ""
    within: str = ""
    """The qualified name of the enclosing function."""
    rule: str = ""
    advice: str = ""


@dataclass(frozen=True)
class CandidateCause:
    """A blocker that a scan detected, with the data that decides whether it explains a given failure."""

    blocker: Blocker
    failing_inputs: frozenset[int] = frozenset()
    """The indices of the input sets with a wrong result, if others are correct."""
    dependent_lines: frozenset[Location] = frozenset()
    """The lines that use a data-dependent size which originates at this blocker."""
    is_certain: bool = True
    """False if some routes handle it. It is then reported only if it explains the failure."""


@dataclass(frozen=True)
class CaptureProfile:
    """The duration for which a capture was sampled, and the line with the most samples."""

    seconds: float
    slowest: Blocker | None = None


@dataclass
class ScanResult:
    """The blockers that one worker detects without compiling."""

    state: list[Blocker] = field(default_factory=list)
    precision: list[CandidateCause] = field(default_factory=list)
    specializations: list[CandidateCause] = field(default_factory=list)
    nodes: list[Blocker] = field(default_factory=list)
    """The nodes of the ONNX graph that the exporter, the parser or the builder rejects."""
    errors: list[str] = field(default_factory=list)
    """The error of each detector that did not finish."""


@dataclass
class Diagnosis:
    """The explanation of one failure. Its fields, except `job`, are keys of the JSON report."""

    fault: Literal["source", "stack", "state", "unknown"] = "unknown"
    """`stack`: the toolchain fails on a standard use of PyTorch. `state`: the engine drops the model's state."""
    location: Location | None = None
    """Numbered as on disk."""
    code: str = ""
    operator: str = ""
    within: str = ""
    rule: str = ""
    advice: str = ""
    job: Job | None = field(default=None, repr=False)
    """The smallest job that is known to fail."""
    cause: BlockerCause = "unknown"
    blockers: list[Blocker] = field(default_factory=list)
    """One for each line that was found. If `location` is set, it is that of the first."""
    compiles: int = 0
    """The number of compiles that the diagnosis used."""
