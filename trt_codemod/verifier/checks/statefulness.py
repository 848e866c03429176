"""Determines whether a model's outputs depend on its earlier calls, and adds enough calls to detect that."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch

from trt_codemod.verifier.checks.comparison import compute_relative_difference, find_first_difference
from trt_codemod.verifier.checks.noise import compute_output
from trt_codemod.verifier.model.pytree import Call, Leaves
from trt_codemod.verifier.model.state import Snapshot, capture_state

_MIN_CALLS = 4
_MAX_EXTRA_CALLS = 16
_MIN_SIGNIFICANT_CALLS = 3
"""A captured model may start from the state after one call, or after two, and so match by coincidence."""

_REPEAT_TOLERANCE = 1e-5
"""Relative to the output's largest magnitude. Some GPU kernels are nondeterministic."""
_SIGNIFICANT_DIFFERENCE = 0.05


@dataclass
class CallHistory:
    calls: list[Call] = field(default_factory=list)
    stateful_call_indices: list[int] = field(default_factory=list)
    """The indices of the calls whose outputs would be different without the calls before them."""
    accumulates: bool = False
    """The state after a call depends on earlier calls. That of a cache which each call fills anew does not."""
    significant_count: int = 0
    """The number of outputs whose difference exceeds any tolerance."""


def record_history(model: torch.nn.Module, calls: list[Call], extra_calls: Iterator[Call]) -> CallHistory:
    """Run `calls` in sequence and in isolation, and add `extra_calls` until a loss of state would be detected."""
    history, initial = CallHistory(), Snapshot(model)
    for index, call in enumerate(itertools.chain(calls, itertools.islice(extra_calls, _MAX_EXTRA_CALLS))):
        isolated = _run_isolated_call(model, call, index, initial)
        try:
            output = compute_output(model, call, index)
        except Exception:  # A cache may be full.
            if index < len(calls):
                raise
            break
        history.calls.append(call)
        difference = compute_relative_difference(output, isolated[0]) if isolated else math.inf
        history.stateful_call_indices += [index] * (difference > _REPEAT_TOLERANCE)
        history.significant_count += difference > _SIGNIFICANT_DIFFERENCE
        history.accumulates |= isolated is None or bool(
            find_first_difference(isolated[1], capture_state(model, weights=True))
        )
        is_decided = history.significant_count >= _MIN_SIGNIFICANT_CALLS or not history.accumulates
        if is_decided and index + 1 >= max(len(calls), _MIN_CALLS):
            break
    initial.restore_state()
    return history


def _run_isolated_call(
    model: torch.nn.Module, call: Call, index: int, initial: Snapshot
) -> tuple[Leaves, Leaves] | None:
    """Return the output and the state that `call` gives from the `initial` state, or None if it raises."""
    with Snapshot(model):
        initial.restore_state()
        with contextlib.suppress(Exception):
            return compute_output(model, call, index), capture_state(model, weights=True)
    return None


def is_repeatable(model: torch.nn.Module, call: Call, output: Leaves) -> bool:
    """Return False for a model with state that a Snapshot does not restore, such as a global variable."""
    with Snapshot(model), contextlib.suppress(Exception):
        return compute_relative_difference(output, compute_output(model, call, 0)) < _SIGNIFICANT_DIFFERENCE / 10
    return False
