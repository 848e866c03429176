"""The jobs that workers receive and the results that they return. This module does not import torch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from trt_codemod.config.options import Precision, SettingValue
from trt_codemod.core.findings import Finding
from trt_codemod.core.routes import Route
from trt_codemod.verifier.protocol.submodels import Submodel

SMOKE_TEST_RECIPE = "trt_codemod.verifier.model.smoke_test_model:Model"
"""The recipe of a trivial model, which distinguishes a broken environment from a failure of the user's model."""

DIAGNOSIS_SETTINGS = (
    "min_block_size",
    "allow_shape_tensors",
    "truncate_double",
    "truncate_long_and_double",
    "disable_tf32",
    "opset",
)
"""The keys for which the routes have values other than upstream's defaults, to diagnose and to measure profiles."""

Status = Literal["error", "crash", "timeout", "wrong", "no-engine", "missing", "checked", "right"]
"""`right` ran on TensorRT. `checked` passed all that needs no GPU. `no-engine` fell back to PyTorch entirely.
`missing` was not tried, because the toolchain does not support the route."""

OutcomeCause = Literal["", "state", "overflow", "noise", "frozen", "uncapturable", "environment"]
"""The cause of a failure, where the compile job determines it without a diagnosis.

`state`: the model has state between calls, and the route does not. `overflow`: eager PyTorch in this precision is
already far from float32. `noise`: in float32, rounding alone moves the output too far to be allowed for.
`frozen`: the trace records a value as a constant that other inputs change, although the calls agree.
`uncapturable`: PyTorch cannot script, trace or export the model. `environment`: the failure is not caused by the model,
but by a package, the machine or this tool.
"""

Stage = Literal["load", "capture", "check", "compile", "run"]
"""`capture` is scripting, tracing or exporting, and running the result in PyTorch."""


@dataclass(frozen=True)
class Location:
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class Job:
    """Compile `recipe` with the file texts in `sources`, and compare with eager PyTorch on those in `original`."""

    recipe: str
    route: Route = "script"
    sources: Mapping[Path, str] = field(default_factory=dict, repr=False)
    original: Mapping[Path, str] = field(default_factory=dict, repr=False)
    """Files that these two mappings do not name are read from disk."""
    precision: Precision | None = None
    """None stands for the recipe's `PRECISION`, or else `default_precision`. `Reference.precision` has the result."""
    inputs: tuple[str, ...] = ()
    """Such as `1x3x224x224:float16`, which replace the recipe's inputs."""
    atol: float | None = None
    rtol: float | None = None
    fold_batch_norm: bool = False
    fold_sizes: bool = False
    """Trace with every size as a constant."""
    latency: bool = True
    timeout: float = 600
    save: Path | None = None
    """The path, without a suffix, at which to save the engine, the ONNX file and their record if they pass."""
    reproducer: Path | None = None
    """If set, write a script that reproduces this compile into this directory, instead of compiling."""
    submodel: Submodel | None = None
    label: str = ""
    """An identifier for the caller's use, and the heading of a reproducer."""
    default_precision: Precision = "fp32"
    opset: int | None = None
    settings: tuple[tuple[str, SettingValue], ...] = ()
    """For Torch-TensorRT and TensorRT's builder. Each route takes the keys that it knows."""
    seed: int = 0
    """Another seed gives other inputs and other sizes inside the ranges, for the same weights."""
    node_sources: bool = False
    """Have the TorchScript exporter write each ONNX node's source into the file."""
    diagnosis_settings: tuple[str, ...] = DIAGNOSIS_SETTINGS
    """The keys of `DIAGNOSIS_SETTINGS` that get the route's value. The others keep upstream's defaults."""
    audit: bool = False
    """Also look for frozen values, for declared sizes that violate a guard, and for inputs that test `findings`."""
    findings: tuple[Finding, ...] = ()
    """The wrong results that rules report on executed lines of `sources`."""


@dataclass(frozen=True)
class Operator:
    name: str
    location: Location | None = None
    rule: str = ""


@dataclass(frozen=True)
class Suspect:
    """The code that the audit found frozen, or for which it generated an input."""

    cause: Literal["data-dependent-branch", "frozen-value", "frozen-size", "frozen-branch", "wrong-result"]
    stack: tuple[Location, ...]
    """Model code, innermost first."""
    message: str
    operator: str = ""


@dataclass(frozen=True)
class Untested:
    """A possible wrong result that no call has confirmed or disproved."""

    location: Location | None
    message: str
    reason: str
    rule: str = ""


@dataclass
class Outcome:
    status: Status = "error"
    step: Stage = "load"
    message: str = ""
    error: float | None = None
    """The largest absolute difference from eager."""
    tolerance: float | None = None
    """The difference allowed at that element."""
    noise: float | None = None
    """How far rounding alone moves that output in eager."""
    scale: float | None = None
    """The largest magnitude in that output."""
    cosine_similarity: float | None = None
    """The lowest of any floating-point output in any call."""
    top1_agreement: float | None = None
    """The lowest fraction of rows whose argmax equals eager's, over the outputs that can hold class scores."""
    custom_comparison: bool = False
    """The recipe's `compare(expected, actual)` replaced the tolerance, so `tolerance` is None."""
    nan: bool = False
    input_set: int = 0
    """The index of the call that was wrong or raised. Generated calls follow those of the reference."""
    engines: int = 0
    left: list[Operator] = field(default_factory=list)
    """The operators that fall back to PyTorch."""
    latency_ms: float | None = None
    eager_ms: float | None = None
    compile_seconds: float = 0.0
    """The time in PyTorch's front end and in the compiler."""
    seconds: float = 0.0
    frames: list[Location] = field(default_factory=list)
    """The model's frames for the failure, innermost first, numbered as in the text that ran."""
    operator: str = ""
    notes: list[str] = field(default_factory=list)
    saved: str = ""
    """The engine, or without a GPU the ONNX file."""
    files: list[str] = field(default_factory=list)
    """The paths of all saved files."""
    cause: OutcomeCause = ""
    settings: dict[str, SettingValue] = field(default_factory=dict)
    """The settings passed to the exporter and the compiler."""
    upstream: dict[str, SettingValue] = field(default_factory=dict)
    """For each of those settings that the user did not choose, upstream's default where it differs."""
    suspects: list[Suspect] = field(default_factory=list)
    """The cause of a failure that the audit found, with lines numbered as in the text that ran."""
    untested: list[Untested] = field(default_factory=list)
    generated_calls: int = 0
    """The number of calls that the audit added."""
    stages_not_run: list[str] = field(default_factory=list)
    """For the status `checked`: the stages that did not run, such as `parser`, `builder` and `engine`."""
    detail: str = field(default="", repr=False)
    """The failure in full, with the end of the worker's output."""

    @property
    def failed(self) -> bool:
        return self.status not in ("right", "checked")

    @property
    def required_settings(self) -> dict[str, SettingValue]:
        """The settings that are neither upstream's defaults nor the user's choice."""
        return {key: self.settings[key] for key in self.upstream}

    def reset_metrics(self) -> None:
        self.error = self.tolerance = self.cosine_similarity = self.top1_agreement = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class Reference:
    """The original's run in eager PyTorch. The tensors are stored in `file`."""

    file: Path
    device: str = "cpu"
    call_count: int = 0
    executed_lines: dict[str, set[int]] = field(default_factory=dict)
    """By real path, the lines of model code that its forward passes ran."""
    warnings: list[str] = field(default_factory=list)
    precision: Precision = "fp32"
    dynamic: bool = False
    """Whether the sizes of the inputs vary."""
    state: list[str] = field(default_factory=list)
    """The attributes that the calls change, such as `self.cache`."""
    stateful_call_indices: list[int] = field(default_factory=list)
    """The indices of the calls whose outputs depend on earlier calls."""
    batch_norm_count: int = 0
    batch_norm_stacks: list[list[Location]] = field(default_factory=list)
    """The model's call stack at the construction of each batch norm with PyTorch's `forward`, innermost first."""

    @property
    def stateful(self) -> bool:
        return bool(self.state or self.stateful_call_indices)


@dataclass
class EagerResult:
    """The result of an exact comparison of the rewritten model with the original."""

    is_equal: bool = False
    message: str = ""
    frames: list[Location] = field(default_factory=list)
    executed_lines: dict[str, set[int]] = field(default_factory=dict)
