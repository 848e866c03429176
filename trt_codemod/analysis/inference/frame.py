"""The state and the results of the abstract interpretation of one function."""

from __future__ import annotations

import ast
from typing import NamedTuple

from trt_codemod.analysis.index.module_summary import Function
from trt_codemod.analysis.inference.abstract_value import NEVER, Root, Value, join_values
from trt_codemod.analysis.inference.environment import CopyOnWriteMap


class Escape(NamedTuple):
    """Why memory may be visible from outside the function's local names."""

    reason: str
    certain: bool
    """False if the memory only may escape, through code that is not analysed."""


class AbstractState(NamedTuple):
    names: CopyOnWriteMap[str, Value]
    escaped: CopyOnWriteMap[Root, Escape]

    def copy(self) -> AbstractState:
        return AbstractState(self.names.copy(), self.escaped.copy())


def merge_states(
    a: AbstractState | None, b: AbstractState | None, input_dependent: bool = False
) -> AbstractState | None:
    """Join the states of two paths. None is unreachable. With `input_dependent`, the inputs select the path."""
    if a is None or b is None:
        return a or b
    names, escaped = merged = a.copy()
    for name, first, second in a.names.find_differences(b.names):
        if first is not None and second is not None:
            joined = join_values(first, second)
            names[name] = joined._replace(input_dependent=True) if input_dependent else joined
        elif "." in name:  # An attribute that is assigned on one path only is unknown on the other.
            names.pop(name, None)
        elif second is not None:
            names[name] = second
    for root, first_escape, second_escape in a.escaped.find_differences(b.escaped):
        if second_escape is not None and (first_escape is None or second_escape.certain):
            escaped[root] = second_escape
    return merged


class Frame:
    def __init__(self, function: Function, names: dict[str, Value], captured: set[str], tracks_escapes: bool) -> None:
        """Escapes are recorded only if `tracks_escapes` is set."""
        self.function = function
        self.state = AbstractState(CopyOnWriteMap(), CopyOnWriteMap())
        self.values: dict[ast.AST, Value] = {}
        self.states: dict[ast.AST, AbstractState] = {}
        """The state at each write, in-place call and first-party call, after its operands are evaluated."""
        self.assigned_values: dict[ast.AST, Value] = {}
        """The value that each assignment target receives."""
        self.result = NEVER
        self.attributes: dict[str, Value] = {}
        """The join of all values assigned to each attribute of `self`."""
        self.all_escapes: dict[Root, Escape] = {}
        self.layout_sensitive: dict[Root, int] = {}
        """The roots whose strides the function depends on, each with the line of that use."""
        self._captured = captured
        self.tracks_escapes = tracks_escapes
        self._allocated_roots: set[Root] = set()
        for name, value in names.items():
            self.bind_name(name, value)

    def bind_name(self, name: str, value: Value) -> None:
        self.state.names[name] = value
        if name in self._captured:
            self.record_escape(value, f"`{name}` is shared with a closure or an outer scope", certain=True)

    def record_escape(self, value: Value, reason: str, certain: bool) -> None:
        for root in value.roots if self.tracks_escapes else ():
            if certain or root not in self.state.escaped:
                self.state.escaped[root] = self.all_escapes[root] = Escape(reason, certain)

    def record_state(self, node: ast.AST) -> None:
        self.states[node] = self.state.copy()

    def allocate_roots(self, node: ast.expr, part: str = "") -> frozenset[Root]:
        """Return a new root for `node`. Its allocations in previous loop iterations become a separate root."""
        root = Root("fresh", f"{node.col_offset}-{node.end_lineno}:{node.end_col_offset}{part}", node.lineno)
        if root in self._allocated_roots:
            earlier = root._replace(origin="earlier")
            mapping = {root: frozenset({earlier})}
            names, escaped = self.state
            for name, value in names.list_items():
                if root in value.roots:
                    names[name] = value.map_roots(mapping)
            if root in escaped:
                escaped[earlier] = escaped.pop(root)
        self._allocated_roots.add(root)
        return frozenset({root})
