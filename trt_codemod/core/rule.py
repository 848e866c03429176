"""The `Rule` type. Rules read facts and return edits; they do not print, read files, or import each other."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from trt_codemod.core.edits import Fix, Helper
from trt_codemod.core.findings import Effect
from trt_codemod.core.routes import TARGETS, Target

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

IN_PLACE = "*_"
"""In `Rule.callees`: every method whose name ends in an underscore."""

FaultTrigger = Literal["any-input", "frozen-value", "frozen-size", "repeated-index", "negative-index", "padded-mask"]
"""What exposes a wrong result, which tells the verifier how to test a finding.

- `any-input`: every run of an engine tests the fault.
- `frozen-value`: a trace freezes a value, which the verifier confirms or disproves while tracing.
- `frozen-size`: a capture freezes a size, which its guards and the calls at other sizes decide.
- The others name a property of an input, and the verifier generates such an input.
"""


@dataclass(frozen=True)
class Violation:
    node: ast.expr | ast.stmt
    message: str
    fix: Fix | None = None
    reason: str = ""
    """Why there is no fix."""
    advice: str = ""
    """Overrides the rule's advice."""
    effects: Mapping[Target, Effect] | None = None
    """Overrides the rule's effects, for a variant that breaks fewer targets or breaks them differently."""
    speculative: bool = False
    """Such code is mostly harmless, so it is not reported. `repair` may still try the fix on a line that fails."""


class BuilderCheck(NamedTuple):
    """The check of a rule whose violations are where a model is built, not where it runs."""

    layers: frozenset[str]
    """Names of layer classes."""
    find_violations: Callable[[Scope], list[Violation]]
    """Receives each function that names one of `layers`, constructors included."""


@dataclass(frozen=True)
class Rule:
    name: str
    summary: str
    description: str
    """Markdown: the fault, the fix and its limits."""
    advice: str
    """What to do by hand."""
    effects: Mapping[Target, Effect]
    check: Callable[[Scope, Any], Violation | None] | BuilderCheck
    """Receives each node that `nodes` or `callees` selects, in code that a forward pass reaches."""
    nodes: tuple[type[ast.AST], ...] = ()
    callees: tuple[str, ...] = ()
    """Names of methods and functions, whatever they were imported as. `add` also selects `add_`."""
    may_match: Callable[[Scope, Any], bool] | None = None
    """A cheap test on the syntax tree, which must not infer values. Only nodes that pass it are checked."""
    helpers: tuple[Helper, ...] = ()
    """One helper for each docstring that the rule can emit, so that later runs recognise them."""
    errors: tuple[str, ...] = ()
    """Regular expressions for the compiler messages that the fault causes."""
    unsafe: str = ""
    """Markdown: when the fix is unsafe, and what it then assumes."""
    opt_in: bool = False
    """It runs only when it is selected."""
    on_request: bool = False
    """It runs only when it is selected, when the user names one of its targets, or when their own profile needs it."""
    when: Literal["dynamic", "half"] | None = None
    """It runs only for a model that is deployed with varying sizes, or in half precision."""
    restricts_inputs: bool = False
    """All of its fixes set `Fix.restricts_inputs`. `ALL` does not select it, and another rule's fix has priority."""
    relevant_targets: tuple[Target, ...] = TARGETS
    """A sample that fails on another target does so for some other reason, such as a size that varies."""
    is_fallback: bool = False
    """A violation is dropped where another rule reports the same expression, one around it, or its statement."""
    depends_on_values: bool = False
    """The fault shows only for some values, as an overflow does."""
    intermittent: bool = False
    """The fault shows in some builds and not in others, so one correct build does not prove a fix unnecessary."""
    priority: int = 0
    """Rules run in descending order of priority, then by name. Where two fix the same node, the first one wins.

    With the default, a rule runs just before the generic rules for unsupported operators.
    """
    trigger: FaultTrigger | None = None
    """If None, the verifier lists a possible wrong result as untested when its operands depend on input values."""
    equivalent_setting: str = ""
    """A setting of the verifier that avoids the same fault without a source edit. The diagnosis suggests both."""
