"""Records a model's local variables, line by line, for `find_divergence` to compare."""

import contextlib
import itertools
import weakref
from types import FrameType
from typing import Any

import torch

from trt_codemod.verifier.checks.eager import ReferenceRecord
from trt_codemod.verifier.checks.noise import compute_outputs, use_deterministic_mode
from trt_codemod.verifier.diagnosis.eager_divergence import RETURN_VALUE_KEY, LocalsSnapshot
from trt_codemod.verifier.model.coverage import Tracer, install_tracer
from trt_codemod.verifier.model.pytree import SCALAR_TYPES, walk_leaves
from trt_codemod.verifier.model.recipes import load_recipe
from trt_codemod.verifier.model.state import compute_checksum, find_near_zero_parameters, randomise_parameters
from trt_codemod.verifier.process.worker import TaskContext
from trt_codemod.verifier.protocol.jobs import Job, Reference
from trt_codemod.verifier.protocol.messages import resolve_path

_SAMPLE_SIZE = 4096
_MAX_SNAPSHOTS = 200_000


def record_locals(
    context: TaskContext, job: Job, reference: Reference, traced_functions: dict[str, set[tuple[str, int]]]
) -> list[LocalsSnapshot]:
    """`traced_functions` holds, by real path, the name and first line of each function to trace."""
    recorder = _LocalsRecorder(traced_functions)
    with load_recipe(job, job.sources) as recipe, use_deterministic_mode():
        record = ReferenceRecord.load_file(reference)
        calls = [call.copy(reference.device) for call in record.calls]
        # If a version raises, its snapshots up to the exception are still compared.
        with contextlib.suppress(Exception), install_tracer(recorder.trace_call):
            model = record.build_model(recipe, reference.device)
            with randomise_parameters(find_near_zero_parameters(model)):
                compute_outputs(model, calls)
    return recorder.snapshots


class _LocalsRecorder:
    def __init__(self, traced_functions: dict[str, set[tuple[str, int]]]) -> None:
        self.snapshots: list[LocalsSnapshot] = []
        self._watched = traced_functions
        self._tensor_digests: dict[int, tuple[weakref.ref[torch.Tensor], int, str]] = {}

    def trace_call(self, frame: FrameType, _event: str, _: Any) -> Tracer | None:
        code, path = frame.f_code, resolve_path(frame.f_code.co_filename)
        if (code.co_name, code.co_firstlineno) not in self._watched.get(path, ()):
            return None

        def trace_line(frame: FrameType, event: str, result: Any) -> Tracer:
            if event in ("call", "line", "return") and len(self.snapshots) < _MAX_SNAPSHOTS:
                values = dict(frame.f_locals) | ({RETURN_VALUE_KEY: result} if event == "return" else {})
                digests = {name: text for name, value in values.items() if (text := self._digest_value(name, value))}
                self.snapshots.append(LocalsSnapshot(path, frame.f_lineno, event, digests))
            return trace_line

        trace_line(frame, "call", None)
        return trace_line

    def _digest_value(self, name: str, value: Any) -> str:
        if isinstance(value, torch.nn.Module):
            # A module that is still being constructed may lack `_modules`.
            if name != "self" or "_modules" not in vars(value):
                return ""
            attributes = {
                key: attribute
                for key, attribute in vars(value).items()
                if isinstance(attribute, (torch.Tensor, *SCALAR_TYPES))
            }
            value = attributes | value._buffers
        leaves = itertools.islice(walk_leaves(value, ""), 64)
        return " ".join(
            self._digest_tensor(leaf) if isinstance(leaf, torch.Tensor) else repr(leaf) for _, leaf in leaves
        )

    def _digest_tensor(self, tensor: torch.Tensor) -> str:
        """The sum detects a change of any element. The sample detects a permutation."""
        if tensor.is_meta or tensor.layout != torch.strided or tensor.is_inference():
            return str(tensor.shape)
        cached = self._tensor_digests.get(id(tensor))
        if cached is None or cached[0]() is not tensor or cached[1] != tensor._version:
            flat = tensor.detach().contiguous().view(-1)
            total = flat.sum() if flat.is_complex() else flat.nan_to_num(0, 0, 0).sum(dtype=torch.float64)
            checksum = compute_checksum(flat[:: flat.numel() // _SAMPLE_SIZE | 1])
            text = f"{tensor.dtype}{list(tensor.shape)}{total.item()}:{checksum}"
            cached = self._tensor_digests[id(tensor)] = weakref.ref(tensor), tensor._version, text
        return cached[2]
