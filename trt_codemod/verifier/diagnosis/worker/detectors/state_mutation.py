"""Finds the lines that write state which a later call reads."""

import copy
from types import FrameType
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from trt_codemod.verifier.checks.comparison import find_first_difference
from trt_codemod.verifier.checks.noise import compute_outputs
from trt_codemod.verifier.diagnosis.records import Blocker
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import (
    CallStack,
    get_call_site,
    get_operator_name,
    resolve_call_stack,
)
from trt_codemod.verifier.model.coverage import Tracer, install_tracer
from trt_codemod.verifier.model.pytree import Call, walk_leaves
from trt_codemod.verifier.model.state import MODULE_INTERNALS, Snapshot, compute_checksum
from trt_codemod.verifier.protocol.jobs import Location
from trt_codemod.verifier.protocol.messages import is_model_code, resolve_path

_MAX_TESTED_WRITES = 8

Slot = tuple[torch.nn.Module, str]
"""A buffer, parameter or attribute of a module."""


def _list_slots(model: torch.nn.Module) -> dict[Slot, str]:
    return {
        (module, name): f"{prefix}.{name}"
        for prefix, module in model.named_modules(prefix="self")
        for name in (*vars(module), *module._buffers, *module._parameters)
        if name not in MODULE_INTERNALS
    }


def _get_leaves(slot: Slot) -> list[Any]:
    return [leaf for _, leaf in walk_leaves(getattr(*slot, None), "")]


def _summarize_contents(slot: Slot) -> list[object]:
    return [(x.shape, compute_checksum(x)) if isinstance(x, torch.Tensor) else repr(x) for x in _get_leaves(slot)]


def _get_identity(slot: Slot) -> list[object]:
    return [id(x) if isinstance(x, torch.Tensor) else repr(x) for x in _get_leaves(slot)]


class _WriteRecorder(TorchDispatchMode):
    """Detects an in-place write as an operator call, and any other change by comparing the slots after each line."""

    def __init__(self, slots: list[Slot]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._identities = {slot: _get_identity(slot) for slot in slots}
        self._previous_stack: CallStack = ()
        self.writes: dict[tuple[Slot, Location], tuple[CallStack, str]] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        arguments = dict(zip((parameter.name for parameter in func._schema.arguments), args, strict=False)) | (
            kwargs or {}
        )
        for argument in func._schema.arguments:
            target = arguments.get(argument.name)
            if argument.alias_info and argument.alias_info.is_write and isinstance(target, torch.Tensor):
                for slot in self._identities:
                    is_alias = torch._C._is_alias_of  # type: ignore[attr-defined]
                    if any(isinstance(x, torch.Tensor) and is_alias(x, target) for x in _get_leaves(slot)):
                        self._record_write(slot, resolve_call_stack(get_call_site()), get_operator_name(func))
        return func(*args, **(kwargs or {}))

    def trace_frame(self, frame: FrameType, event: str, _: Any) -> Tracer | None:
        if not is_model_code(frame.f_code.co_filename):
            return None
        for slot, identity in self._identities.items():
            if (current := _get_identity(slot)) != identity:
                self._identities[slot] = current
                self._record_write(slot, self._previous_stack, "")
        stack = resolve_call_stack(get_call_site())
        # After a return, the rest of the caller's line runs.
        self._previous_stack = (
            stack[1:]
            if event == "return"
            else (Location(resolve_path(frame.f_code.co_filename), frame.f_lineno), *stack[1:])
        )
        return self.trace_frame

    def _record_write(self, slot: Slot, stack: CallStack, operator: str) -> None:
        if stack:
            self.writes.setdefault((slot, stack[0]), (stack, operator))


def find_state_writes(model: torch.nn.Module, calls: list[Call], *, keeps_tensors: bool) -> list[Blocker]:
    """If `keeps_tensors`, the route may preserve an in-place write, so the other changes come first."""
    snapshot, initial_contents = Snapshot(model), {slot: _summarize_contents(slot) for slot in _list_slots(model)}
    baseline = compute_outputs(model, calls)
    names = _list_slots(model)
    changed = [slot for slot in names if _summarize_contents(slot) != initial_contents.get(slot)]
    snapshot.restore_state()
    recorder = _WriteRecorder(changed)
    with recorder, install_tracer(recorder.trace_frame):
        compute_outputs(model, calls)
    snapshot.restore_state()

    def is_read_later(slot: Slot) -> bool:
        """Return whether the outputs change when each call starts from the initial value of `slot`."""
        initial_value = copy.deepcopy(getattr(*slot, None))

        def call_and_reset_slot(*args: Any, **kwargs: Any) -> Any:
            output = model(*args, **kwargs)
            setattr(*slot, copy.deepcopy(initial_value))
            return output

        try:
            return any(map(find_first_difference, baseline, compute_outputs(call_and_reset_slot, calls)))
        except Exception:  # The model relies on what it stored.
            return True
        finally:
            snapshot.restore_state()

    by_line: dict[Location, tuple[Slot, CallStack, str]] = {}
    for (slot, line), (stack, operator) in recorder.writes.items():
        by_line.setdefault(line, (slot, stack, operator))
    candidates = list(by_line.values())[:_MAX_TESTED_WRITES]
    candidates = [write for write in candidates if is_read_later(write[0])] or candidates
    candidates.sort(key=lambda write: keeps_tensors and bool(write[2]))
    return [
        Blocker("lost-state", stack, operator, f"`{names[slot]}` changes here, and the next call does not see it")
        for slot, stack, operator in candidates
    ]
