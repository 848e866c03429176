"""Finds the operator calls that have a wrong result on a route, usually with one compile.

The model is compiled with intermediate results as outputs. Eager PyTorch then runs with each such result replaced by
the engine's. Every operator thus gets the operands that it had in the engine, and only a wrong one mismatches.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch

from trt_codemod.verifier.diagnosis.records import Blocker
from trt_codemod.verifier.diagnosis.worker.instrumentation.dry_run_capture import copy_wrapper, dry_run_capture
from trt_codemod.verifier.diagnosis.worker.instrumentation.intermediate_outputs import (
    IntermediateOutputs,
    OutputRecorder,
    sample_calls,
)
from trt_codemod.verifier.diagnosis.worker.instrumentation.operator_trace import (
    CallKey,
    OperatorCall,
    collect_tensors,
    convert_to_output,
    run_model_with_mode,
    trace_operator_calls,
)
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import resolve_call_stack
from trt_codemod.verifier.diagnosis.worker.instrumentation.tolerance import describe_mismatch, has_output_mismatch
from trt_codemod.verifier.model.export_wrapper import ExportWrapper, Runner, clone_tensors
from trt_codemod.verifier.model.pytree import Call
from trt_codemod.verifier.model.state import Snapshot
from trt_codemod.verifier.protocol.jobs import Job

_MAX_ROUNDS = 3
_MAX_MISMATCHES = 8
_TOLERANCES = {"fp32": 0.02, "bf16": 0.15}
_FP16_TOLERANCE = 0.04
"""The relative error that rounding causes in a single operator call is below these tolerances."""
_OUTPUT_TOLERANCE = 0.002
_PLACEHOLDER = torch.empty(0)


class _OutputCounter(OutputRecorder):
    def record_outputs(self, key: CallKey, tensors: list[torch.Tensor]) -> None:
        self.outputs[key] = [_PLACEHOLDER] * len(tensors)


class _OutputReplayer(OutputRecorder):
    """Compares the result of each selected call with the engine's output, and continues with that output."""

    def __init__(
        self,
        operator_calls: list[OperatorCall],
        selected: list[OperatorCall],
        engine_outputs: IntermediateOutputs,
        tolerance: float,
    ) -> None:
        super().__init__(operator_calls, selected)
        self._engine_outputs, self._tolerance = engine_outputs, tolerance
        self._is_write = {
            operator_call.key: operator_call.storage_owner != operator_call.index for operator_call in selected
        }
        self.mismatches: dict[CallKey, str] = {}

    def record_outputs(self, key: CallKey, tensors: list[torch.Tensor]) -> None:
        for tensor, engine_output in zip(tensors, self._engine_outputs[key], strict=False):
            if mismatch := describe_mismatch(convert_to_output(tensor), engine_output, self._tolerance):
                self.mismatches.setdefault(key, mismatch)
            if tensor.is_complex() or isinstance(tensor, torch.nn.Parameter):
                continue
            if mismatch or self._is_write[key] or not tensor._is_view():
                self._overwrite_tensor(
                    tensor,
                    engine_output.to(tensor.device, tensor.dtype),
                    detach=bool(mismatch) and not self._is_write[key],
                )

    @staticmethod
    def _overwrite_tensor(tensor: torch.Tensor, engine_output: torch.Tensor, *, detach: bool) -> None:
        if detach or tensor.shape != engine_output.shape or 0 in tensor.stride():
            tensor.data = engine_output.clone()  # A copy into a view would change the tensor that it views.
        else:
            tensor.copy_(engine_output)


class _InstrumentedModel(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, create_recorder: Callable[[], OutputRecorder]) -> None:
        super().__init__()
        self.model, self._create_recorder, self.training = model, create_recorder, False

    def forward(self, *args: Any, **kwargs: Any) -> tuple[torch.Tensor, ...]:
        recorder = self._create_recorder()
        with recorder:
            self.model(*args, **kwargs)
        return tuple(tensor for tensors in recorder.outputs.values() for tensor in tensors)


class LayerwiseComparison:
    """`build` compiles a wrapper up to the stage that failed. Eager PyTorch runs inside `arithmetic`."""

    def __init__(
        self,
        job: Job,
        wrapper: ExportWrapper,
        call: Call,
        build: Callable[[ExportWrapper], Runner],
        arithmetic: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._job, self._wrapper, self._call, self._build = job, wrapper, call, build
        self._arithmetic = arithmetic
        with arithmetic():
            self._operator_calls = trace_operator_calls(wrapper.model, call)[0]
        # An operator call that the capture does not reach cannot be an output.
        counter = _OutputCounter(
            self._operator_calls,
            [
                operator_call
                for operator_call in self._operator_calls
                if not operator_call.is_identity and operator_call.call_site
            ],
        )
        dry_run_capture(job, wrapper, lambda _: counter)
        self._output_counts = {key: len(tensors) for key, tensors in counter.outputs.items()}

    def find_blockers(self) -> list[Blocker]:
        suspects = [suspect for suspect in self._operator_calls if suspect.key in self._output_counts]
        correct: list[OperatorCall] = []
        results: list[tuple[OperatorCall, str]] = []
        for _ in range(_MAX_ROUNDS):
            selected = [*correct, *sample_calls(suspects)]
            if not (mismatches := self._find_mismatches(selected)):
                break
            # A mismatch at a recorded call may originate in an earlier call that was not recorded.
            results = [
                (suspect, mismatch)
                for suspect, mismatch in mismatches
                if not self._find_predecessors(suspect, selected)[0]
            ] or mismatches[:1]
            unrecorded, correct = self._find_predecessors(mismatches[0][0], selected)
            if not unrecorded:
                break
            results, suspects = mismatches[:1], [*unrecorded, mismatches[0][0]]
        return [
            Blocker("wrong-result", resolve_call_stack(call.call_site), call.operator, f"its result {mismatch}")
            for call, mismatch in results
        ]

    def _find_mismatches(self, selected: list[OperatorCall]) -> list[tuple[OperatorCall, str]]:
        engine_outputs = self._read_engine_outputs(selected) if selected else {}
        replayer = _OutputReplayer(
            self._operator_calls, selected, engine_outputs, _TOLERANCES.get(self._wrapper.precision, _FP16_TOLERANCE)
        )
        self._run_eager_model(replayer)
        first_on_line: dict[object, OperatorCall] = {}
        for call in (call for call in self._operator_calls if call.key in replayer.mismatches):
            first_on_line.setdefault(call.call_site[0], call)
        baseline = self._run_eager_model(OutputRecorder(self._operator_calls, []))
        suspects = list(first_on_line.values())[:_MAX_MISMATCHES]
        return [
            (call, replayer.mismatches[call.key])
            for call in suspects
            if self._changes_output(call, engine_outputs, baseline)
        ]

    def _read_engine_outputs(self, selected: list[OperatorCall]) -> IntermediateOutputs:
        keys = {call.key for call in selected}
        order = [key for key, count in self._output_counts.items() if key in keys for _ in range(count)]
        model = _InstrumentedModel(self._wrapper.model, lambda: OutputRecorder(self._operator_calls, selected))
        output = [(f"output[{index}]", _PLACEHOLDER) for index in range(len(order))]
        snapshot = Snapshot(self._wrapper.model)
        runner = self._build(copy_wrapper(self._wrapper, model=model, output=output))
        snapshot.restore_state()
        engine_outputs: IntermediateOutputs = {}
        for key, tensor in zip(order, collect_tensors(runner(*clone_tensors(self._call))), strict=True):
            engine_outputs.setdefault(key, []).append(tensor)
        snapshot.restore_state()
        return engine_outputs

    def _changes_output(self, operator_call: OperatorCall, engine_outputs: IntermediateOutputs, baseline: Any) -> bool:
        """Harmless mismatches include the contents of `torch.empty` and the order of equal elements after a sort."""
        perturbed = self._run_eager_model(_OutputReplayer(self._operator_calls, [operator_call], engine_outputs, 0.0))
        return perturbed is None or baseline is None or has_output_mismatch(baseline, perturbed, _OUTPUT_TOLERANCE)

    def _run_eager_model(self, mode: OutputRecorder) -> Any:
        """Return None if the model raises, as it may after an engine output of the wrong shape."""
        try:
            with self._arithmetic():
                return run_model_with_mode(mode, self._wrapper.model, self._call)
        except Exception:
            return None

    def _find_predecessors(
        self, operator_call: OperatorCall, selected: list[OperatorCall]
    ) -> tuple[list[OperatorCall], list[OperatorCall]]:
        """Return the unrecorded calls that `operator_call` depends on, and the recorded calls that they start from."""
        recorded, visited, pending = (
            {operator_call.index for operator_call in selected},
            set[int](),
            list(operator_call.dependencies),
        )
        while pending:
            if (index := pending.pop()) not in visited:
                visited.add(index)
                pending += () if index in recorded else self._operator_calls[index].dependencies
        predecessors = [
            self._operator_calls[index]
            for index in sorted(visited)
            if self._operator_calls[index].key in self._output_counts
        ]
        return [call for call in predecessors if call.index not in recorded], [
            call for call in predecessors if call.index in recorded
        ]
