"""Turns a prefix of a forward pass into a model. It takes the model's own inputs, so sizes stay dynamic."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from trt_codemod.verifier.diagnosis.call_trace import PrefixEnd
from trt_codemod.verifier.diagnosis.worker.instrumentation.operator_trace import (
    CallKey,
    OperatorCall,
    OperatorCallMode,
    convert_to_output,
    trace_operator_calls,
)
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import resolve_call_stack
from trt_codemod.verifier.model.pytree import Call


class _PrefixEndReached(BaseException):
    """Ends the forward pass. The model's own `except Exception` must not catch it."""


@contextlib.contextmanager
def _catch_prefix_end() -> Iterator[None]:
    """`torch.export` keeps a stack of the entered modules, and does not unwind it on an exception."""
    modules = getattr(getattr(get_proxy_mode(), "tracer", None), "module_stack", {})
    depth = len(modules)
    with contextlib.suppress(_PrefixEndReached):
        yield
    while len(modules) > depth:
        modules.popitem()


class _PrefixMode(OperatorCallMode):
    def __init__(self, indices: dict[CallKey, int], last_index: int, live: set[int]) -> None:
        super().__init__()
        self._indices, self._until, self._live = indices, last_index, live
        self.live_tensors: list[torch.Tensor] = []

    def visit_call(
        self, key: CallKey, function: Any, operands: list[torch.Tensor], outputs: list[torch.Tensor]
    ) -> None:
        index = self._indices.get(key, -1)
        if index in self._live:
            self.live_tensors += [x for x in outputs if not any(x is other for other in self.live_tensors)]
        # Other sizes, or the capture itself, may take a branch that lacks the last operator call.
        if index >= self._until:
            raise _PrefixEndReached


class PrefixModel(torch.nn.Module):
    """Returns every tensor that the rest of the model would read, so that a longer prefix contains a shorter one."""

    def __init__(self, model: torch.nn.Module, call: Call, last_index: int) -> None:
        super().__init__()
        self.model, self.training = model, False
        trace, returned = trace_operator_calls(model, call)
        needed = returned.union(
            *(traced.dependencies for traced in trace[last_index + 1 :]), {trace[last_index].storage_owner}
        )
        indices = {traced.key: traced.index for traced in trace}
        live = {index for index in needed if index <= last_index}
        # In a closure, since a snapshot of this module's state would walk through its attributes.
        self._create_mode = functools.partial(_PrefixMode, indices, last_index, live)

    def forward(self, *args: Any, **kwargs: Any) -> tuple[torch.Tensor, ...]:
        mode = self._create_mode()
        with _catch_prefix_end(), mode:
            self.model(*args, **kwargs)
        return tuple(convert_to_output(tensor) for tensor in mode.live_tensors)


def find_prefix_ends(model: torch.nn.Module, call: Call) -> list[PrefixEnd]:
    """Return the end of each executed line. A repetition with the same shapes would fail again, and is omitted."""
    prefix_ends: dict[object, PrefixEnd] = {}
    effective_calls: list[OperatorCall] = [
        traced for traced in trace_operator_calls(model, call)[0] if not traced.is_identity
    ]
    for stack, group in itertools.groupby(effective_calls, lambda traced: resolve_call_stack(traced.call_site)):
        line_calls = list(group)
        operators = tuple(dict.fromkeys(traced.operator for traced in line_calls))
        prefix_ends.setdefault(
            (stack, operators, *(traced.shapes for traced in line_calls)),
            PrefixEnd(line_calls[-1].index, stack, operators),
        )
    return list(prefix_ends.values())
