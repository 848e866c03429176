"""The options of a run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trt_codemod.core.routes import TARGETS, Target
from trt_codemod.profiles.bundled import DEFAULT_PROFILE

ALL = "ALL"
"""A selection made with this keyword contains it, in addition to the name of every rule."""

Precision = Literal["fp32", "fp16", "bf16", "mixed"]
"""`mixed` keeps float32 weights, and lets the compiler or autocast choose where to compute in float16."""
PRECISIONS: tuple[Precision, ...] = ("fp32", "fp16", "bf16", "mixed")

SettingValue = bool | int | float | str | tuple["SettingValue", ...]


@dataclass(frozen=True)
class Options:
    targets: tuple[Target, ...] = TARGETS
    select: frozenset[str] | None = None
    """Rule names; None selects every rule that is not opt-in."""
    extend_select: frozenset[str] = frozenset()
    ignore: frozenset[str] = frozenset()
    unsafe_fixes: bool = False
    profile: Path | None = DEFAULT_PROFILE
    """A file, or `DEFAULT_PROFILE`. None leaves each rule as it is declared."""
    named_targets: bool = False
    """Whether the user named the targets, on the command line or in the configuration."""
    dynamic: bool | None = None
    """Whether the sizes of the inputs vary. None if unset, so that a recipe may set it."""
    precision: Precision | None = None
    """None if unset. A recipe may then set it, and the default is float32."""
    helper_module: str | None = None
    """The module that holds the helpers: a dotted name, or a path that ends in `.py`. None copies them to each file."""
    helper_root: Path | None = None
    """The absolute directory against which `helper_module` resolves: the configuration's, or the working directory."""
    models: tuple[str, ...] = ()
    """Dotted names of classes. If there are any, rules run only on the code that is reachable from them."""
    opset: int | None = None
    """The ONNX opset that `verify` exports."""
    settings: tuple[tuple[str, SettingValue], ...] = ()
    """Pairs of a key and a value that `verify` gives to Torch-TensorRT and to TensorRT's builder."""
    cache: bool = True
    """Whether results may be read from the user's cache directory and saved there."""
