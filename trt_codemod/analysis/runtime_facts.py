"""The values that one run of a model observed for the expressions of a file, and how inference uses them."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from trt_codemod.analysis.inference.abstract_value import (
    ARRAY_LIKE,
    PRESUMED,
    PROVEN,
    DType,
    Kind,
    Value,
    make_unknown_shape,
)
from trt_codemod.analysis.syntax.digest import compute_text_digest
from trt_codemod.core.source import normalize_newlines

if TYPE_CHECKING:
    from trt_codemod.analysis.index.module_summary import Function
    from trt_codemod.analysis.scope import Scope
    from trt_codemod.core.rule import Rule, Violation

    RuleMatch = tuple[Rule, Violation, Scope]

ASSUMPTION = "values always have the types, dtypes and ranks seen in the recipe's run"

Span = tuple[int, int, int | None, int | None]


def get_span(node: ast.expr) -> Span:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


class ObservedValue(NamedTuple):
    """Sizes are omitted, as they may differ for the next input."""

    kind: Kind
    dtype: DType = ""
    rank: int | None = None
    dynamic_dims: tuple[int, ...] | None = None
    observed_value: int | None = None
    """This field and `dynamic_dims` have the same meaning as in `Value`."""

    def join_observation(self, other: ObservedValue) -> ObservedValue:
        if self.kind != other.kind:
            return ObservedValue("unknown")
        dtype = self.dtype if self.dtype == other.dtype else ""
        return ObservedValue(self.kind, dtype, self.rank if self.rank == other.rank else None)


class Observations(NamedTuple):
    digest: str
    """The digest of the text that ran, with LF line endings."""
    values_by_span: Mapping[Span, ObservedValue]
    executed_lines: frozenset[int] | None = None
    """If set, only findings on these lines are reported."""
    forward_lines: frozenset[int] = frozenset()
    """Lines that a forward pass is known to have run, even if the source shows no call path to them."""

    @staticmethod
    def from_lines(text: str, lines: Iterable[int], *, in_forward: bool = False) -> Observations:
        """Return observations without values, which only restrict the analysis to `lines`."""
        selected_lines = frozenset(lines)
        digest = compute_text_digest(normalize_newlines(text))
        return Observations(digest, {}, selected_lines, selected_lines if in_forward else frozenset())

    def matches_text(self, text: str) -> bool:
        return self.digest == compute_text_digest(text)

    def has_values_in(self, function: Function) -> bool:
        return any(function.first_line <= line <= function.last_line for line, _, _, _ in self.values_by_span)

    def excludes_function(self, function: Function) -> bool:
        lines = range(function.first_line, function.last_line + 1)
        return self.executed_lines is not None and self.executed_lines.isdisjoint(lines)

    def is_called_in_forward(self, function: Function) -> bool:
        return not self.forward_lines.isdisjoint(range(function.first_line + 1, function.last_line + 1))

    def refine_value(self, node: ast.expr, value: Value) -> Value:
        """Add only what `value` leaves unknown. Its roots stay: one run cannot prove that a tensor has no alias."""
        observed = self.values_by_span.get(get_span(node))
        dynamic_dims, observed_value = (observed.dynamic_dims, observed.observed_value) if observed else (None, None)
        always_none = observed is not None and observed.kind == "none" and self.executed_lines is not None
        if (dynamic_dims, observed_value, always_none) != (value.dynamic_dims, value.observed_value, value.always_none):
            value = value._replace(dynamic_dims=dynamic_dims, observed_value=observed_value, always_none=always_none)
        # An argument that this run omitted says nothing about the calls that pass it.
        if observed is None or observed.kind == "none":
            return value
        if observed.kind != "tensor":
            is_presumed = value.is_tensor and value.confidence <= (ARRAY_LIKE if observed.kind == "array" else PRESUMED)
            if is_presumed or value.kind == "unknown":
                return value._replace(kind=observed.kind, confidence=PROVEN, dtype="", shape=None)
            return value
        if value.kind not in ("tensor", "unknown"):
            return value
        is_imprecise = not value.dtype or (value.dtype == "numeric" and observed.dtype not in ("", "bool"))
        shape = make_unknown_shape(observed.rank) if value.shape is None else value.shape
        dtype = observed.dtype if is_imprecise else value.dtype
        return value._replace(kind="tensor", confidence=PROVEN, dtype=dtype, shape=shape)

    @staticmethod
    def merge_matches(static_matches: Iterable[RuleMatch], runtime_matches: Iterable[RuleMatch]) -> Iterator[RuleMatch]:
        """Yield `runtime_matches`. A fix that `static_matches` does not also contain becomes unsafe."""
        static_fixes = {
            (rule.name, violation.node): (violation.fix, scope) for rule, violation, scope in static_matches
        }
        for rule, violation, scope in runtime_matches:
            fix, static_scope = static_fixes.get((rule.name, violation.node), (None, scope))
            if violation.fix is None:
                yield rule, violation, scope
            elif (
                fix
                and fix.assumes in ("", violation.fix.assumes)
                and fix.restricts_inputs <= violation.fix.restricts_inputs
            ):
                yield rule, replace(violation, fix=fix), static_scope
            else:
                assumes = " and that ".join(filter(None, (violation.fix.assumes, ASSUMPTION)))
                yield rule, replace(violation, fix=replace(violation.fix, assumes=assumes)), scope
