"""Records a forward pass as a sequence of operator calls: the calls of torch functions in the model's own code.

A call has the same key in eager PyTorch and under a tracer or an exporter, so the two can be compared.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils.weak import WeakIdKeyDictionary

from trt_codemod.verifier.checks.noise import compute_outputs
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import (
    CallSite,
    get_call_site,
    get_operator_name,
)
from trt_codemod.verifier.model.pytree import Call, Leaves
from trt_codemod.verifier.model.state import Snapshot

CallKey = tuple[CallSite, str, int]
"""The call site, the function's name, and the number of earlier calls with both equal."""


@dataclass(frozen=True)
class OperatorCall:
    index: int
    key: CallKey
    operator: str
    shapes: tuple[tuple[int, ...], ...]
    """The shapes of its results."""
    dependencies: frozenset[int]
    """The indices of the calls that created or last wrote its operands."""
    storage_owner: int
    """The index of the call whose results hold the effect: this one, or for an in-place write the tensor's creator."""
    is_identity: bool
    """Whether it returns an operand unchanged, as `contiguous` and `dropout` may."""

    @property
    def call_site(self) -> CallSite:
        return self.key[0]


def collect_tensors(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]


class OperatorCallMode(TorchFunctionMode):
    """Calls `visit_call` after each operator call. Operators inside `visit_call` are not visited."""

    def __init__(self) -> None:
        super().__init__()
        self._call_counts: Counter[tuple[CallSite, str]] = Counter()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operands, name = collect_tensors((args, kwargs)), getattr(func, "__name__", "")
        self.prepare_call(operands)
        result = func(*args, **(kwargs or {}))
        if outputs := operands[:1] if name == "__setitem__" else collect_tensors(result):
            call_site = get_call_site()
            self._call_counts[call_site, name] += 1
            self.visit_call((call_site, name, self._call_counts[call_site, name] - 1), func, operands, outputs)
        return result

    def prepare_call(self, operands: list[torch.Tensor]) -> None:
        pass

    def visit_call(
        self, key: CallKey, function: Any, operands: list[torch.Tensor], outputs: list[torch.Tensor]
    ) -> None:
        raise NotImplementedError


class _CallRecorder(OperatorCallMode):
    def __init__(self) -> None:
        super().__init__()
        self.operator_calls: list[OperatorCall] = []
        self.producers: Any = WeakIdKeyDictionary()
        self._owners: dict[int, int] = {}
        self._writers: dict[int, int] = {}
        self._versions: list[int] = []

    def prepare_call(self, operands: list[torch.Tensor]) -> None:
        self._versions = [_get_version(x) for x in operands]

    def visit_call(
        self, key: CallKey, function: Any, operands: list[torch.Tensor], outputs: list[torch.Tensor]
    ) -> None:
        index, operand_storages = len(self.operator_calls), {_get_storage_id(x) for x in operands}
        producers = {self.producers.get(x) for x in operands} | {
            self._writers.get(storage) for storage in operand_storages
        }
        written = [x for x, version in zip(operands, self._versions, strict=True) if _get_version(x) != version]
        storage_owner = self._owners.get(_get_storage_id(written[0]), index) if written else index
        is_identity = not written and all(any(x is operand for operand in operands) for x in outputs)
        for tensor in written:
            self._writers[_get_storage_id(tensor)] = index
        for tensor in outputs:
            self.producers.setdefault(tensor, index)
            if _get_storage_id(tensor) not in operand_storages:
                self._owners[_get_storage_id(tensor)] = self._writers[_get_storage_id(tensor)] = index
        shapes = tuple(() if x.is_nested else tuple(x.shape) for x in outputs)
        dependencies = frozenset(producer for producer in producers if producer is not None)
        self.operator_calls.append(
            OperatorCall(index, key, get_operator_name(function), shapes, dependencies, storage_owner, is_identity)
        )


def _get_version(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def _get_storage_id(tensor: torch.Tensor) -> int:
    """Return an identifier that is equal for a tensor and its views."""
    return (tensor.untyped_storage().data_ptr() if tensor.layout == torch.strided else 0) or id(tensor)


def run_model_with_mode(
    mode: Any, model: torch.nn.Module, call: Call, on_output: Callable[[Any], None] | None = None
) -> Leaves:
    """Run one forward pass with the torch `mode` active, and restore the model's state."""

    def run_forward(*args: Any, **kwargs: Any) -> Any:
        with mode:
            output = model(*args, **kwargs)
        if on_output is not None:
            on_output(output)
        return output

    with Snapshot(model):
        return compute_outputs(run_forward, [call])[0]


def trace_operator_calls(model: torch.nn.Module, call: Call) -> tuple[list[OperatorCall], set[int]]:
    """Return the operator calls of one forward pass, and the indices of those whose results the model returns."""
    recorder, returned = _CallRecorder(), set[int]()

    def record_returned_tensors(output: Any) -> None:
        returned.update(recorder.producers[x] for x in collect_tensors(output) if x in recorder.producers)

    run_model_with_mode(recorder, model, call, record_returned_tensors)
    return recorder.operator_calls, returned


def convert_to_output(tensor: torch.Tensor) -> torch.Tensor:
    """Return a copy that every route can output. Some cannot return int64, bool or complex tensors."""
    if tensor.is_complex():
        return torch.view_as_real(tensor).clone()
    return tensor.clone() if tensor.is_floating_point() else tensor.to(torch.float32)
