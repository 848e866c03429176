"""Finds the constants that a trace records, by tracing each input set and comparing the Python values."""

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch.jit import TracerWarning  # type: ignore[attr-defined]
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils.weak import WeakIdKeyDictionary

from trt_codemod.verifier.diagnosis.records import Blocker, BlockerCause, CandidateCause
from trt_codemod.verifier.diagnosis.worker.instrumentation.dry_run_capture import copy_wrapper, dry_run_capture
from trt_codemod.verifier.diagnosis.worker.instrumentation.operator_trace import CallKey, collect_tensors
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import (
    CallSite,
    get_call_site,
    get_operator_name,
    resolve_call_stack,
)
from trt_codemod.verifier.model.export_wrapper import ExportWrapper, pause_tracing
from trt_codemod.verifier.model.pytree import Call
from trt_codemod.verifier.model.state import compute_checksum
from trt_codemod.verifier.protocol.jobs import Job

_SIZE_OPERATORS = ("torch.Tensor.shape.__get__", "aten::size", "aten::numel", "torch.Tensor.__len__")
_CONSTRUCTORS = ("tensor", "as_tensor", "asarray", "new_tensor")
_MAX_OTHER_CALLS = 3


@dataclass(frozen=True)
class _TracedConstant:
    cause: BlockerCause
    operator: str
    text: str
    is_argument: bool = False
    """True for a number passed to an operator, false for one extracted from a tensor."""


class _ConstantRecorder(TorchFunctionMode):
    """Under a trace every size is a tensor, so any Python scalar becomes a constant of the graph."""

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[CallKey, _TracedConstant] = {}
        self._call_counts: Counter[tuple[CallSite, str]] = Counter()
        self._sizes: Any = WeakIdKeyDictionary()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", TracerWarning)
            result = func(*args, **(kwargs or {}))
        operator, operands = get_operator_name(func), collect_tensors((args, kwargs))
        is_size_derived = bool(operands) and all(x in self._sizes for x in operands)
        if is_size_derived or operator in _SIZE_OPERATORS:
            self._sizes.update(
                dict.fromkeys(collect_tensors(list(result) if isinstance(result, torch.Size) else result))
            )
        warned = any(issubclass(warning.category, TracerWarning) for warning in caught)
        name = getattr(func, "__name__", "")
        if value := _classify_constant(
            name, operator, (args, kwargs), result, warned=warned, is_size_derived=is_size_derived
        ):
            call_site = get_call_site()
            self._call_counts[call_site, name] += 1
            self.values[call_site, name, self._call_counts[call_site, name]] = value
        return result


def _classify_constant(
    name: str, operator: str, arguments: Any, result: Any, *, warned: bool, is_size_derived: bool
) -> _TracedConstant | None:
    outputs = collect_tensors(result)
    if (warned or name == "__index__") and not outputs and not isinstance(result, (str, torch.Size, type(None))):
        if isinstance(result, bool):
            return _TracedConstant(
                "frozen-branch" if is_size_derived else "data-dependent-branch", operator, str(result)
            )
        return _TracedConstant(
            "frozen-size" if is_size_derived or name == "__len__" else "frozen-value", operator, _format_value(result)
        )
    if name in _CONSTRUCTORS and outputs and not isinstance(arguments[0][-1] if arguments[0] else None, torch.Tensor):
        return _TracedConstant("frozen-size" if is_size_derived else "frozen-value", operator, _format_value(result))
    if name == "unbind":  # A `for` over a tensor.
        return _TracedConstant("frozen-size", operator, f"{len(outputs)} rows")
    numbers = [x for x in pytree.tree_leaves(arguments) if isinstance(x, (int, float))]
    return _TracedConstant("frozen-value", operator, str(numbers), is_argument=True) if outputs and numbers else None


def _format_value(value: Any) -> str:
    with pause_tracing():
        tensor = torch.as_tensor(value)
        return (
            str(tensor.tolist()) if tensor.numel() <= 8 else f"{tensor.numel()} values ({compute_checksum(tensor):08x})"
        )


def find_trace_specializations(job: Job, wrapper: ExportWrapper, failing_index: int) -> list[CandidateCause]:
    """`failing_index` is the input set to compare first."""

    def record_constants(call: Call) -> dict[CallKey, _TracedConstant]:
        log = _ConstantRecorder()
        dry_run_capture(job, copy_wrapper(wrapper, calls=[call]), lambda _: log)
        return log.values

    shapes = [x.shape for x in wrapper.get_example_tensors()]
    example = next(index for index, call in enumerate(wrapper.calls) if [x.shape for x in call.get_tensors()] == shapes)
    others = [
        input_index
        for input_index in dict.fromkeys([failing_index, *range(len(wrapper.calls))])
        if input_index != example
    ]
    constants = record_constants(wrapper.calls[example])
    logs = {input_index: record_constants(wrapper.calls[input_index]) for input_index in others[:_MAX_OTHER_CALLS]}
    candidates: list[CandidateCause] = []
    for key, value in constants.items():
        mismatches = {
            input_index: log[key].text for input_index, log in logs.items() if log.get(key, value).text != value.text
        }
        # An argument that differs usually follows from a value that was extracted from a tensor earlier.
        if mismatches and not (value.is_argument and candidates):
            input_index, text = next(iter(mismatches.items()))
            message = f"the trace keeps {value.text} here, and call {input_index + 1} needs {text}"
            blocker = Blocker(value.cause, resolve_call_stack(key[0]), value.operator, message)
            candidates.append(CandidateCause(blocker, frozenset(mismatches)))
    return candidates
