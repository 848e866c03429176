"""What a rule reports."""

from dataclasses import dataclass
from typing import Literal

from trt_codemod.core.routes import Target

Effect = Literal["wrong", "error", "fallback"]
"""A silently wrong result, a failed compile, or operators left in PyTorch."""
EFFECTS: tuple[Effect, ...] = ("wrong", "error", "fallback")
"""Worst first."""

Safety = Literal["safe", "unsafe"]


@dataclass(frozen=True, order=True)
class Finding:
    """One violation. Lines and columns count from 1, in characters; the end column is exclusive."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    rule: str
    message: str
    targets: tuple[Target, ...]
    """The selected targets that the violation breaks."""
    effect: Effect
    """The worst effect on those targets."""
    fix: Safety | None
    reason: str = ""
    """What an unsafe fix assumes, or why there is no fix."""
    advice: str = ""
    """The manual change to make when there is no safe fix."""
    depends_on_values: bool = False
    """Whether the failure occurs only for some values, as an overflow does. The model may then be correct."""
    restricts_inputs: bool = False
    """Whether the fix assumes something about input values, so that `repair` needs consent for it."""
