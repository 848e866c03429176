"""Selects the declared sizes at which a captured model may differ from the original: those that violate a guard."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from trt_codemod.verifier.audit.guards import Guard, Sizes, SymbolicPath
from trt_codemod.verifier.model.declared_sizes import DeclaredSizes
from trt_codemod.verifier.model.pytree import Call

_MAX_PATHS = 12
_MAX_PATHS_AFTER_BRANCH_COVERAGE = 4
"""Once each branch has gone both ways, further paths only combine branches."""
_MAX_INTERNAL_CALLS = 6
_MAX_REJECTIONS = 6


@dataclass(frozen=True)
class GuardViolation:
    guard: Guard
    call: Call | None
    """Inputs that violate the guard. None if the search found none that the original accepts."""


class SizeSearch:
    """`accept_call` returns the call as the original runs it, or None if the original rejects it.

    Without `accept_call` no input can be created, and each branch that the calls miss is a violation without a call.
    """

    def __init__(
        self, declared: DeclaredSizes, calls: list[Call], accept_call: Callable[[Call], Call | None] | None
    ) -> None:
        self._declared, self._calls, self._accept_call = declared, list(calls), accept_call
        self._is_valid = np.ones(declared.point_count, bool)
        """False for the points that the recipe or the original is known to reject."""
        self._internal_call_count = 0
        self._searched: set[Guard] = set()

    def can_violate_guard(self, guard: Guard) -> bool:
        return bool((self._is_valid & ~guard.evaluate_at_sizes(self._declared.sizes)).any())

    def explore_branches(
        self, first: SymbolicPath, record_path: Callable[[Call], SymbolicPath]
    ) -> list[GuardViolation]:
        """Return a call for each other path through the model's branches on sizes.

        Each path is recorded in turn, because it may evaluate conditions that the first path skips.
        """
        sizes, violations = self._declared.sizes, list[GuardViolation]()
        is_unexplored = np.ones(self._declared.point_count, bool)
        branches: list[Guard] = []
        path, call, recorded = first, None, list[Call]()
        for path_count in range(1, _MAX_PATHS + 1):
            path_branches = [guard for guard in path.guards if guard.kind == "branch"]
            is_on_path = _evaluate_all_guards(path_branches, sizes, self._declared.point_count)
            if call is not None:
                is_on_path &= self._match_constant_axes(call)
            else:
                self._is_valid &= ~is_on_path | _evaluate_all_guards(
                    _get_checks(path), sizes, self._declared.point_count
                )
            is_unexplored &= ~is_on_path
            branches += [guard for guard in path_branches if self.can_violate_guard(guard)]
            pending = [guard for guard in branches if not self._is_violated(guard, recorded)]
            if not pending and path_count >= _MAX_PATHS_AFTER_BRANCH_COVERAGE:
                break
            # Violating other guards too, such as the equality of two axes, makes a rejection more likely.
            scores = _count_violations(pending[:1], sizes) * len(first.guards) - _count_violations(first.guards, sizes)
            if not branches or (call := self._create_call(is_unexplored, scores)) is None:
                break
            recorded.append(call)
            call_sizes = self._declared.get_call_sizes([call])
            guard = next((branch for branch in branches if not branch.evaluate_at_sizes(call_sizes).all()), branches[0])
            violations.append(GuardViolation(guard, call))
            path = record_path(call)
        return violations + [
            GuardViolation(guard, None)
            for guard in dict.fromkeys(branches)
            if not self._is_violated(guard, self._calls) and self.can_violate_guard(guard)
        ]

    def violate_guards(self, guards: Iterable[Guard]) -> list[GuardViolation]:
        """Return calls such that each of `guards` that a declared size violates is violated by at least one call."""
        if self._accept_call is None:  # The reference warns that only the sizes of the examples are tried.
            return []
        sizes, violations = self._declared.sizes, list[GuardViolation]()
        pending = [
            guard for guard in guards if guard not in self._searched and not self._is_violated(guard, self._calls)
        ]
        self._searched.update(pending)
        pending = list(filter(self.can_violate_guard, pending))
        while pending and self._internal_call_count < _MAX_INTERNAL_CALLS:
            guard, *others = pending
            self._internal_call_count += 1
            # A guard whose violations the original rejects is a check of the operator.
            if (
                call := self._create_call(~guard.evaluate_at_sizes(sizes), _count_violations(pending, sizes))
            ) is not None:
                violations.append(GuardViolation(guard, call))
            pending = [other for other in others if not self._is_violated(other, self._calls)]
        return violations + [GuardViolation(guard, None) for guard in pending]

    def _is_violated(self, guard: Guard, calls: list[Call]) -> bool:
        """Return whether one of `calls` violates `guard`. The call for which it was recorded satisfies it."""
        return bool(calls) and not guard.evaluate_at_sizes(self._declared.get_call_sizes(calls)).all()

    def _match_constant_axes(self, call: Call) -> Any:
        """Return the points that share the sizes of 0 and 1 in `call`, for which its path has no guards."""
        matches = np.ones(self._declared.point_count, bool)
        for axis, (size,) in self._declared.get_call_sizes([call]).items():
            if size < 2:
                matches &= self._declared.sizes[axis] == size
        return matches

    def _create_call(self, is_candidate: Any, scores: Any) -> Call | None:
        """Return an accepted call for the candidate with the highest score, or else for a random candidate."""
        for attempt in range(_MAX_REJECTIONS):
            if self._accept_call is None or not len(candidates := np.flatnonzero(is_candidate & self._is_valid)):
                break
            is_random = attempt >= _MAX_REJECTIONS // 2
            index = int(
                candidates[0 if is_random else np.broadcast_to(scores, is_candidate.shape)[candidates].argmax()]
            )
            if (call := self._declared.create_call(index)) and (call := self._accept_call(call)):
                self._calls.append(call)
                return call
            self._is_valid[index] = False
        return None


def _get_checks(path: SymbolicPath) -> list[Guard]:
    return [guard for guard in path.guards if guard.kind == "check"]


def _evaluate_all_guards(guards: list[Guard], sizes: Sizes, point_count: int) -> Any:
    return np.broadcast_to(_count_violations(guards, sizes) == 0, point_count).copy()


def _count_violations(guards: list[Guard], sizes: Sizes) -> Any:
    return sum((~guard.evaluate_at_sizes(sizes)).astype(int) for guard in guards)
