"""Records the results of selected operator calls while a model runs or is captured."""

import math
from typing import Any

import torch

from trt_codemod.verifier.diagnosis.worker.instrumentation.operator_trace import (
    CallKey,
    OperatorCall,
    OperatorCallMode,
    convert_to_output,
)

MAX_INTERMEDIATE_OUTPUTS = 256
_MAX_ELEMENTS = 1 << 28
_MAX_RESULTS = 8
"""The limit for one operator call. `unbind` can have hundreds."""

IntermediateOutputs = dict[CallKey, list[torch.Tensor]]


class OutputRecorder(OperatorCallMode):
    """Calls `record_outputs` with the tensors that hold the effect of each selected operator call."""

    def __init__(self, calls: list[OperatorCall], selected: list[OperatorCall]) -> None:
        super().__init__()
        self._storage_owners = {call.key: calls[call.storage_owner].key for call in selected}
        self._owner_outputs: IntermediateOutputs = {
            key: [] for call_key, key in self._storage_owners.items() if call_key != key
        }
        self.outputs: IntermediateOutputs = {}

    def visit_call(
        self, key: CallKey, function: Any, operands: list[torch.Tensor], outputs: list[torch.Tensor]
    ) -> None:
        if key in self._owner_outputs:
            self._owner_outputs[key] = outputs
        if key in self._storage_owners:
            self.record_outputs(key, (self._owner_outputs.get(self._storage_owners[key]) or outputs)[:_MAX_RESULTS])

    def record_outputs(self, key: CallKey, tensors: list[torch.Tensor]) -> None:
        self.outputs[key] = [convert_to_output(tensor) for tensor in tensors]


def sample_calls(calls: list[OperatorCall]) -> list[OperatorCall]:
    """Select as many calls as fit: the first execution of each call site, then the others at even intervals."""
    element_count = sum(math.prod(shape) for call in calls for shape in call.shapes[:_MAX_RESULTS])
    capacity = max(16, min(MAX_INTERMEDIATE_OUTPUTS, len(calls) * _MAX_ELEMENTS // max(1, element_count)))
    first_calls: dict[object, OperatorCall] = {}
    for call in calls:
        first_calls.setdefault((call.call_site[0], call.operator), call)
    selected = {call.index: call for call in _sample_calls_evenly(list(first_calls.values()), capacity * 3 // 4)}
    return [
        *selected.values(),
        *_sample_calls_evenly([call for call in calls if call.index not in selected], capacity - len(selected)),
    ]


def _sample_calls_evenly(calls: list[OperatorCall], count: int) -> list[OperatorCall]:
    """Return `count` evenly spaced calls, always including the last."""
    return calls if len(calls) <= count else [calls[(index + 1) * len(calls) // count - 1] for index in range(count)]
