"""The fixes that a finding can have: a rule's fix, or the upgrade of a helper that an earlier run wrote."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from trt_codemod.core.routes import TARGETS, Target

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope
    from trt_codemod.core.edits import Fix


class AvailableFix(NamedTuple):
    fix: Fix
    scope: Scope
    targets: tuple[Target, ...] = TARGETS
    """The targets whose branches its helpers need."""


class HelperUpgrade(NamedTuple):
    name: str
    """The helper's name in the file."""
    targets: tuple[Target, ...]
    """The targets that it must support after the upgrade."""
