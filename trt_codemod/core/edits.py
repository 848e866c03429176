"""How a rule describes a change.

Replacement code is Python text. It refers to original nodes by the placeholders of `Scope.get_placeholder`, to PyTorch
as `torch`, and to helpers by their defined names; all three are substituted when the edit is applied.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trt_codemod.analysis.inference.interprocedural import HelperResult
    from trt_codemod.analysis.scope import Scope
    from trt_codemod.core.routes import Target


@dataclass(frozen=True)
class Helper:
    """A private, scriptable function that a fix adds to the user's file."""

    source: str
    """One function with a docstring, in the syntax of Python 3.7."""
    result: HelperResult
    dependencies: tuple[Helper, ...] = ()
    specializer: Callable[[tuple[Target, ...]], Helper] | None = field(default=None, compare=False)
    """Returns this helper with only the branches and dependencies of the targets. None if all share one text.

    Every such text has the same name and signature, and the same `specializer`.
    """
    family_lookup: Callable[[str], Helper | None] | None = field(default=None, compare=False)
    """For a member of a family, such as `_chunk_2`: returns the member with a given name, or None."""

    def specialize_for_targets(self, targets: tuple[Target, ...]) -> Helper:
        specialized = self if self.specializer is None else self.specializer(targets)
        return replace(
            specialized,
            dependencies=tuple(dependency.specialize_for_targets(targets) for dependency in specialized.dependencies),
        )

    @property
    def name(self) -> str:
        return self.source[self.source.index("def ") + 4 : self.source.index("(")]

    @property
    def docstring(self) -> str:
        """On one line, as the line breaks depend on the file that the helper is written to."""
        return " ".join(self.source.split('"""')[1].split())

    def walk_dependencies(self) -> Iterator[Helper]:
        for helper in self.dependencies:
            yield from helper.walk_dependencies()
        yield self


@dataclass(frozen=True)
class Replace:
    """Replace an expression by an expression, or statements by simple statements, one to a line.

    Statements that share no line with other code may also become an `if`, with its blocks indented by four spaces.
    """

    node: ast.expr | ast.stmt
    code: str
    last_statement: ast.stmt | None = None
    """The last of several statements."""


@dataclass(frozen=True)
class InsertBefore:
    node: ast.stmt
    """It is the first statement on its line."""
    code: str


@dataclass(frozen=True)
class InsertAfter:
    node: ast.stmt
    """The last statement of a function whose body starts a line."""
    code: str


@dataclass(frozen=True)
class AddParameter:
    node: ast.FunctionDef
    """It has positional parameters, and no others."""
    code: str
    """With an annotation and a default."""


Edit = Replace | InsertBefore | InsertAfter | AddParameter


@dataclass(frozen=True)
class Fix:
    edit: Edit
    helpers: tuple[Helper, ...] = ()
    assumes: str = ""
    """Completes "It assumes that ...". A fix with an assumption is unsafe."""
    merged: MergedFix | None = None
    extra_edits: tuple[Edit, ...] = ()
    """Further edits that belong to `edit`. No other rule may replace their nodes."""
    external_edits: tuple[tuple[Scope, Edit], ...] = ()
    """Edits to other functions of the same file."""
    restricts_inputs: bool = False
    """`assumes` is about input values: the export is wrong for some input that the original accepts.

    `repair` keeps such a fix only with consent, and the edited line gets the assumption as a comment. The fix must
    leave eager PyTorch unchanged for every input.
    """
    short_assumption: str = ""
    """Replaces `assumes` in that comment, which should fit on the line."""

    def specialize_for_targets(self, targets: tuple[Target, ...]) -> Fix:
        return replace(self, helpers=tuple(helper.specialize_for_targets(targets) for helper in self.helpers))


@dataclass(frozen=True, eq=False)
class MergedFix:
    """A single fix for several violations, used when all of them are selected."""

    fix: Fix
    violation_count: int
