"""Lists the Python values that a trace extracts from input-dependent tensors, and so records as constants."""

import contextlib
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from trt_codemod.verifier.audit.dependence import Dependence, DependenceTracker, find_tensors
from trt_codemod.verifier.audit.value_uses import get_code_positions, is_diagnostic_only
from trt_codemod.verifier.diagnosis.worker.instrumentation.dry_run_capture import dry_run_capture
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import (
    CallStack,
    get_call_site,
    resolve_call_stack,
)
from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.model.pytree import Call
from trt_codemod.verifier.model.state import get_named_tensors
from trt_codemod.verifier.protocol.jobs import Job, Suspect

_TRUTH_TESTS = ("__bool__", "__contains__", "is_nonzero", "equal", "allclose")
_VALUE_READERS = ("item", "tolist", "numpy", "__array__", "__int__", "__float__", "__complex__", "__index__")
_LENGTH_READERS = ("__len__", "__iter__", "unbind")
_CONSTRUCTORS = ("tensor", "as_tensor", "asarray", "new_tensor")


@dataclass
class FrozenValues:
    """Values that only raise an exception are not listed."""

    from_data: list[Suspect] = field(default_factory=list)
    """Those that depend on the values of the inputs."""
    from_sizes: list[CallStack] = field(default_factory=list)
    """The stacks of those that depend on sizes, whether or not these sizes are dynamic."""
    is_complete: bool = False
    """False if the forward pass raised an exception while it was being observed."""


class _FrozenValueRecorder(DependenceTracker):
    def __init__(self, state: list[torch.Tensor]) -> None:
        super().__init__()
        self.frozen = FrozenValues()
        self.mark_inputs(state)

    @contextlib.contextmanager
    def record_values(self, inputs: Call) -> Iterator[None]:
        self.mark_inputs(inputs.get_tensors())
        with self:
            yield
        self.frozen.is_complete = True

    def visit_call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        dependence = self._get_frozen_dependence(name, args, kwargs)
        if not dependence or is_diagnostic_only(get_code_positions(sys._getframe())):
            return
        stack = resolve_call_stack(get_call_site())
        if Dependence.VALUES not in dependence:
            self.frozen.from_sizes.append(stack)
        elif name in _TRUTH_TESTS:
            message = f"this condition depends on the values of the inputs, and the trace keeps {result} for all inputs"
            self.frozen.from_data.append(Suspect("data-dependent-branch", stack, message, f"torch.Tensor.{name}"))
        else:
            message = "this value depends on the values of the inputs, and the trace keeps the example's for all inputs"
            operator = f"torch.Tensor.{name}" if hasattr(torch.Tensor, name) else f"torch.{name}"
            self.frozen.from_data.append(Suspect("frozen-value", stack, message, operator))

    def _get_frozen_dependence(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Dependence:
        """Return what the constant that this call leaves in the trace depends on."""
        if name in _TRUTH_TESTS or name in _VALUE_READERS:
            return self.get_dependence(find_tensors((args, kwargs)))
        if name in _LENGTH_READERS:
            has_data_shape = Dependence.DATA_SHAPE in self.get_dependence(find_tensors(args[:1]))
            # `unbind` along another axis, as in `boxes.unbind(1)`, usually splits a fixed number of columns.
            is_first_axis = name != "unbind" or (*args[1:], kwargs.get("dim", 0))[0] == 0
            return Dependence.VALUES if has_data_shape and is_first_axis else Dependence.SIZES
        if name in _CONSTRUCTORS:
            return self.get_dependence(find_tensors([data for data in args if isinstance(data, (list, tuple))]))
        return Dependence.NONE


def find_frozen_values(job: Job, wrapper: ExportWrapper, state_names: Collection[str]) -> FrozenValues:
    """Trace one forward pass. The tensors in `state_names` change between calls, and count as inputs."""
    recorder = _FrozenValueRecorder([x for name, x in get_named_tensors(wrapper.model).items() if name in state_names])
    dry_run_capture(job, wrapper, recorder.record_values)
    return recorder.frozen
