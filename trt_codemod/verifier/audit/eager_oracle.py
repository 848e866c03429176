"""Computes the eager results for calls that are generated during a compile, and so are not in the reference."""

import contextlib
from functools import cached_property

import torch

from trt_codemod.verifier.checks.comparison import Expected
from trt_codemod.verifier.checks.eager import ReferenceRecord
from trt_codemod.verifier.checks.noise import compute_outputs, measure_noise, use_deterministic_mode
from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.model.precision import HALF_DTYPES, get_input_dtype
from trt_codemod.verifier.model.pytree import Call, has_nan
from trt_codemod.verifier.model.recipes import Recipe
from trt_codemod.verifier.model.state import Snapshot
from trt_codemod.verifier.protocol.jobs import Reference


class EagerOracle:
    """Runs the version under test, in the precision in which the recipe builds it."""

    def __init__(self, reference: Reference, recipe: Recipe, wrapper: ExportWrapper) -> None:
        self._reference, self._recipe, self._wrapper = reference, recipe, wrapper
        self._device = wrapper.calls[0].get_tensors()[0].device.type
        self._dtype = get_input_dtype(wrapper.precision)
        self._added_calls: list[Call] = []

    @cached_property
    def model(self) -> torch.nn.Module:
        if self._dtype == torch.float32:
            return self._wrapper.model
        return ReferenceRecord.load_file(self._reference).build_model(self._recipe, self._device)

    @cached_property
    def calls(self) -> list[Call]:
        """The calls of the reference."""
        if self._dtype == torch.float32:
            return self._wrapper.calls
        return [call.copy(self._device) for call in ReferenceRecord.load_file(self._reference).calls]

    def restore_state(self) -> contextlib.AbstractContextManager[None]:
        return Snapshot(self.model) if self._wrapper.stateful else contextlib.nullcontext()

    def cast_engine_inputs(self, call: Call) -> Call:
        return call.copy(cast=(torch.float32, self._dtype))

    def accept_call(self, call: Call) -> Call | None:
        """Return `call` on the model's device, or None if the engine cannot take it, or eager raises or gives NaN."""
        # `--input` draws float32 values, also for a model that the recipe builds in half.
        casts = (call.copy(self._device, cast=(torch.float32, dtype)) for dtype in (torch.float32, *HALF_DTYPES))
        accepted = next(
            (cast for cast in casts if cast.describe_structure() == self.calls[0].describe_structure()), None
        )
        if accepted is None or not self._is_in_profile(accepted):
            return None
        try:
            with use_deterministic_mode(), self.restore_state():
                (outputs,) = compute_outputs(self.model, [accepted])
        except Exception:
            return None
        return None if has_nan(outputs) else accepted

    def _is_in_profile(self, call: Call) -> bool:
        for index, shape in enumerate(call.get_shapes()):
            least, _, greatest = self._wrapper.get_shape_range(index)
            if not all(low <= size <= high for low, size, high in zip(least, shape, greatest, strict=True)):
                return False
        return True

    def compute_expected_results(self, call: Call) -> tuple[Expected, int] | None:
        """Return the expected results and the index of `call` in them, or None if they cannot decide a comparison.

        For a stateful model, `call` follows the reference's calls and each call that was added before.
        """
        sequence = [*self.calls, *self._added_calls, call] if self._wrapper.stateful else [call]
        with use_deterministic_mode():
            try:
                with self.restore_state():
                    outputs = compute_outputs(self.model, sequence)
            except Exception:  # A cache may be full.
                return None
            expected = measure_noise(self.model, sequence, outputs, self._wrapper.precision)
        if expected.overflow or expected.noise_dominated:
            return None
        self._added_calls.append(call)
        return expected, len(sequence) - 1
