"""Measures how far rounding alone moves a model's outputs."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from trt_codemod.config.options import Precision
from trt_codemod.verifier.checks.arithmetic import RandomRounding, TensorCoreRounding
from trt_codemod.verifier.checks.bounds import (
    AMPLIFICATION,
    MAX_RELATIVE_NOISE,
    NoiseSamples,
    compute_scale,
    find_corrupted_slice,
)
from trt_codemod.verifier.checks.comparison import Expected, compute_largest_error
from trt_codemod.verifier.model.precision import (
    HALF_DTYPES,
    cast_weights,
    get_input_dtype,
    simulate_capture,
    use_precision,
)
from trt_codemod.verifier.model.pytree import Call, Leaves, copy_leaves, set_seed
from trt_codemod.verifier.model.state import Snapshot

Arithmetic = contextlib.AbstractContextManager[Any]
OutputKey = tuple[int, str]
"""A call index and an output label."""

_RANDOM_SEEDS = range(8)
_AMPLIFIED_SEEDS = range(8, 10)
_DISCONTINUITY_SEEDS = range(10, 14)
"""More amplified runs, for a model in which the first ones crossed a discontinuity."""


@contextlib.contextmanager
def use_deterministic_mode() -> Iterator[None]:
    """Disable TF32 and nondeterministic algorithms, so that every process computes the same bits."""
    backends = torch.backends
    before = backends.cudnn.allow_tf32, backends.cuda.matmul.allow_tf32, backends.cudnn.benchmark
    backends.cudnn.allow_tf32 = backends.cuda.matmul.allow_tf32 = backends.cudnn.benchmark = False
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)
        backends.cudnn.allow_tf32, backends.cuda.matmul.allow_tf32, backends.cudnn.benchmark = before


def compute_output(model: Callable[..., Any], call: Call, index: int, dtype: torch.dtype = torch.float32) -> Leaves:
    set_seed(index)
    arguments = call.copy(cast=(torch.float32, dtype))
    return copy_leaves(model(*arguments.args, **arguments.kwargs), "output")


def compute_outputs(
    model: Callable[..., Any], calls: Sequence[Call], dtype: torch.dtype = torch.float32
) -> list[Leaves]:
    return [compute_output(model, call, index, dtype) for index, call in enumerate(calls)]


def measure_noise(
    model: torch.nn.Module, calls: Sequence[Call], outputs: list[Leaves], precision: Precision, *, lenient: bool = False
) -> Expected:
    """Run `model` with lower and higher precision. It must be in the state that gave `outputs`.

    `lenient` tolerates any amount of noise. It is for submodels, on which no verdict depends.
    """
    tensors = (*model.parameters(), *model.buffers(), *calls[0].get_tensors())
    if any(tensor.dtype in HALF_DTYPES for tensor in tensors):
        # A recipe may build its model in half precision. The reference is still float32, if the model supports that.
        float_calls = [
            call.copy(cast=(torch.float16, torch.float32)).copy(cast=(torch.bfloat16, torch.float32)) for call in calls
        ]
        outputs = (
            try_compute_outputs(model, float_calls, torch.float32, cast_weights(model, torch.float32, HALF_DTYPES))
            or outputs
        )
    scales = _compute_scales(outputs)
    samples = {
        key: NoiseSamples(tensor, math.inf if lenient else scales[key[1]])
        for key, tensor, _ in _pair_tensors(outputs, outputs)
    }
    arithmetic: Callable[[], Arithmetic] = contextlib.nullcontext
    overflow, dtype = None, torch.float32

    def sample_outputs(add: Callable[[NoiseSamples, torch.Tensor], None], *modes: Arithmetic) -> None:
        for key, _, actual in _pair_tensors(outputs, try_compute_outputs(model, calls, dtype, arithmetic(), *modes)):
            add(samples[key], actual)

    def sample_amplified_runs(seeds: range) -> None:
        for rounding_seed, gain in itertools.product(seeds, (AMPLIFICATION, -AMPLIFICATION)):
            sample_outputs(NoiseSamples.add_amplified_run, RandomRounding(rounding_seed, gain))

    if precision == "fp32":
        sample_outputs(NoiseSamples.add_truncated_run, TensorCoreRounding(truncating=True))
        native_outputs = try_compute_outputs(model, calls, torch.float64, cast_weights(model, torch.float64))
    else:
        arithmetic, native_outputs, overflow = select_half_arithmetic(model, calls, outputs, precision)
        dtype = get_input_dtype(precision)
        if precision == "mixed":  # A compiler may choose half where autocast does not.
            half_arithmetic, half_outputs, half_overflow = select_half_arithmetic(model, calls, outputs, "fp16")
            if half_outputs and not half_overflow:
                arithmetic, native_outputs, dtype = half_arithmetic, half_outputs, torch.float16
    for key, _, actual in _pair_tensors(outputs, native_outputs):
        (samples[key].add_float64_run if precision == "fp32" else samples[key].add_random_run)(actual)
    for rounding_seed in _RANDOM_SEEDS:
        sample_outputs(NoiseSamples.add_random_run, RandomRounding(rounding_seed))
    sample_amplified_runs(_AMPLIFIED_SEEDS)
    if any(output_samples.has_discontinuity() for output_samples in samples.values()):
        sample_amplified_runs(_DISCONTINUITY_SEEDS)
    # One call of a small output is too few elements to estimate how often a decision flips.
    noise_dominated = {
        label
        for label in scales
        if NoiseSamples.exceeds_flip_limit([value for key, value in samples.items() if key[1] == label])
    }
    noise = {key: value.summarize_noise(allows_flips=key[1] not in noise_dominated) for key, value in samples.items()}
    return Expected(outputs, noise, None if lenient else overflow, noise_dominated if precision == "fp32" else set())


def select_half_arithmetic(
    model: torch.nn.Module, calls: Sequence[Call], outputs: list[Leaves], precision: Precision
) -> tuple[Callable[[], Arithmetic], list[Leaves], tuple[int, str] | None]:
    """Return a factory for the context that runs `model` in `precision`, the outputs in it, and the first overflow."""
    arithmetic: Callable[[], Arithmetic] = functools.partial(use_precision, model, precision)
    half_outputs = try_compute_outputs(model, calls, get_input_dtype(precision), arithmetic())
    # A fix may upcast for one target only, and only during a capture.
    for target in ("dynamo", "onnx", "trace"):
        if half_outputs and not _find_overflow(outputs, half_outputs, precision):
            return arithmetic, half_outputs, None
        capturing = functools.partial(simulate_capture, model, precision, target)
        if captured_outputs := try_compute_outputs(model, calls, get_input_dtype(precision), capturing()):
            arithmetic, half_outputs = capturing, captured_outputs
    return arithmetic, half_outputs, _find_overflow(outputs, half_outputs, precision)


def try_compute_outputs(
    model: torch.nn.Module, calls: Sequence[Call], dtype: torch.dtype, *modes: Arithmetic
) -> list[Leaves]:
    """Return an empty list if `model` raises: one that names its dtypes may not run in another. Restores its state."""
    with Snapshot(model), contextlib.suppress(Exception), contextlib.ExitStack() as stack:
        for mode in modes:
            stack.enter_context(mode)
        return compute_outputs(model, calls, dtype)
    return []


def _pair_tensors(
    outputs: list[Leaves], other_outputs: list[Leaves]
) -> Iterator[tuple[OutputKey, torch.Tensor, torch.Tensor]]:
    """Yield the corresponding non-empty tensors of equal shape, as dense tensors."""
    for call_index, (expected_leaves, actual_leaves) in enumerate(zip(outputs, other_outputs, strict=False)):
        for (label, expected), (_, actual) in zip(expected_leaves, actual_leaves, strict=False):
            are_tensors = isinstance(expected, torch.Tensor) and isinstance(actual, torch.Tensor)
            if are_tensors and expected.shape == actual.shape and expected.numel():
                yield (call_index, label), expected.to_dense(), actual.to_dense()


def _compute_scales(outputs: list[Leaves]) -> dict[str, float]:
    """By label, the largest magnitude in any call. It is infinite for integers, whose noise is never allowed for."""
    scales: dict[str, float] = {}
    for (_, label), tensor, _ in _pair_tensors(outputs, outputs):
        scale = compute_scale(tensor) if tensor.is_floating_point() or tensor.is_complex() else math.inf
        scales[label] = max(scales.get(label, 0.0), scale)
    return scales


def _find_overflow(outputs: list[Leaves], half_outputs: list[Leaves], precision: Precision) -> tuple[int, str] | None:
    """Return the index of the first call whose result in `precision` is too far from float32, and a message."""
    scales = _compute_scales(outputs)
    prefix = "under autocast" if precision == "mixed" else f"in {precision}"
    for (call_index, label), expected, actual in _pair_tensors(outputs, half_outputs):
        error, scale, region = compute_largest_error(expected, actual), scales[label], label
        if math.isinf(error):
            return call_index, f"{prefix}, {label} has NaN or infinite values that float32 lacks"
        if error <= MAX_RELATIVE_NOISE * scale:
            if math.isinf(scale) or (corrupted := find_corrupted_slice(expected, actual)) is None:
                continue
            axis, index, error, scale = corrupted
            region = f"{label} at index {index} of axis {axis}"
        return (
            call_index,
            f"{prefix}, {region} is off by {error:.3g} from float32, where its largest value is {scale:.3g}",
        )
    return None
