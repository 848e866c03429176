"""Converts sampled rounding errors into the error allowed at each element. docs/tolerance.md gives the method."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from trt_codemod.verifier.checks.elementwise import SATURATED, compute_errors, upcast_to_double
from trt_codemod.verifier.model.precision import get_input_dtype
from trt_codemod.verifier.protocol.jobs import Job

AMPLIFICATION = 4
"""The gain of the runs that find the elements near a discontinuity."""
MAX_RELATIVE_NOISE = 0.1
"""Noise above this fraction of an output's largest magnitude is not allowed for, except in rare flips."""

_NOISE_FACTOR = 10
"""The allowance in standard deviations."""
_MIN_POOLING_GAIN, _MAX_POOLING_GAIN = 0.75, 2.0
"""How far other elements can move an element's own estimate, which a few runs give only roughly."""
_FULL_POOLING_SIZE = 10_000
"""A smaller output has fewer chances of a far too low estimate, and its elements raise each other less."""
_MAX_POOLED_TRUNCATION = 16
"""In standard deviations."""
_AMPLIFIED_MARGIN = 1.25
_DISCONTINUITY_RATIO = 6 * AMPLIFICATION
"""A linear response to an amplified run stays below this many standard deviations."""
_MAX_RELATIVE_ALLOWANCE = 2 * MAX_RELATIVE_NOISE
_MAX_FLIP_RATE = 1e-3

_FLOAT32_FLOOR = 2**-18
_APPROXIMATION_FLOOR = 2e-4
"""For approximated functions. It is relative to an element's magnitude or to its local spread, whichever is less."""
_UNMEASURED_FLOOR = 4
"""In units in the last place of TF32 or of the half-precision dtype, for an output whose noise is unknown."""

_MASK_THRESHOLD = -9000
"""Values below this, such as the fill of a mask, do not count for an output's largest magnitude."""
_MIN_SLICE_SIZE = 16
_MIN_SLICE_RANGE = 0.01


@dataclass
class Noise:
    """The rounding noise of one output in one call."""

    allowance: torch.Tensor | None
    """For each element. None if the model did not run with simulated rounding."""
    largest: float
    """The largest deviation in any run that was not amplified, apart from flips."""
    flips: torch.Tensor | None = None
    """True at the elements that may jump, because rounding can flip a decision such as an `argmax`."""


class NoiseSamples:
    """Accumulates the deviations of repeated runs from `expected`. `scale` is the output's largest magnitude."""

    def __init__(self, expected: torch.Tensor, scale: float) -> None:
        self._expected, self._scale = expected, scale
        self._run_count = self._flip_count = 0
        self._largest = 0.0
        self._pooling_weight = min(1.0, math.log(expected.numel(), _FULL_POOLING_SIZE))
        zeros = torch.zeros(expected.shape, device=expected.device)
        self._norm = self._amplified = self._truncated = self._float32_errors = zeros
        self._has_flipped = zeros.bool()

    def add_random_run(self, actual: torch.Tensor) -> None:
        if 2 * (self._expected.isfinite() & ~actual.isfinite()).sum() > actual.numel():
            return  # Such a run has no measurable errors, and would lower the estimate.
        errors, is_flip = self._split_errors(actual)
        self._norm = self._norm.hypot(errors)
        self._has_flipped = self._has_flipped | is_flip
        self._run_count += 1
        self._flip_count += int(is_flip.sum())
        self._largest = max(self._largest, float(errors.max()))
        if is_flip.any():
            self.add_amplified_run(actual)

    def add_amplified_run(self, actual: torch.Tensor) -> None:
        self._amplified = self._amplified.maximum(compute_errors(self._expected, actual).float())

    def add_truncated_run(self, actual: torch.Tensor) -> None:
        self._truncated = self._split_errors(actual)[0]

    def add_float64_run(self, actual: torch.Tensor) -> None:
        self._float32_errors = self._split_errors(actual)[0]
        self._largest = max(self._largest, float(self._float32_errors.max()))

    def has_discontinuity(self) -> bool:
        return bool(self._find_discontinuities(self._estimate_deviation()).any())

    @staticmethod
    def exceeds_flip_limit(samples: Sequence["NoiseSamples"]) -> bool:
        element_count = sum(sample._run_count * sample._expected.numel() for sample in samples)
        return sum(sample._flip_count for sample in samples) > _MAX_FLIP_RATE * element_count

    def summarize_noise(self, *, allows_flips: bool) -> Noise:
        if self._run_count < 2:
            return Noise(None, self._largest)
        deviation, limit = self._estimate_deviation(), _MAX_RELATIVE_ALLOWANCE * self._compute_scales()
        # Truncation errors have one sign, so they accumulate where rounding errors cancel.
        # An engine truncates in only some layers, so the errors of nearby elements count as well.
        max_truncation = _MAX_POOLED_TRUNCATION * self._pooling_weight * deviation
        nearby_truncation = (2 * _pool_slice_rms(self._truncated)).minimum(max_truncation)
        allowance = _NOISE_FACTOR * deviation + self._truncated.maximum(nearby_truncation)
        amplified = _AMPLIFIED_MARGIN * self._amplified
        allowance = allowance.maximum(amplified).minimum(limit)
        if not allows_flips:
            allowance = allowance.masked_fill(self._has_flipped, 0)
        # Float32's own error, which is all the noise of an output that no product contributes to.
        float32_deviation = _pool_rms(self._float32_errors).maximum(self._float32_errors)
        allowance = allowance.maximum(_NOISE_FACTOR * float32_deviation).minimum(limit)
        flips = self._find_discontinuities(deviation) & (amplified > limit)
        if not (allows_flips and flips.any()):
            return Noise(allowance.cpu(), self._largest)
        return Noise(amplified.where(flips, allowance).cpu(), self._largest, flips.cpu())

    def _compute_scales(self) -> torch.Tensor:
        return _compute_magnitudes(self._expected).clamp(min=self._scale).float()

    def _split_errors(self, actual: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the errors with 0 at those too large for noise, and the mask of the latter."""
        errors = compute_errors(self._expected, actual).float()
        is_flip = errors > MAX_RELATIVE_NOISE * self._compute_scales()
        return errors.masked_fill(is_flip, 0), is_flip

    def _estimate_deviation(self) -> torch.Tensor:
        deviation = self._norm / math.sqrt(self._run_count or 1)
        return _pool_slice_rms(deviation).clamp(
            _MIN_POOLING_GAIN * deviation, _MAX_POOLING_GAIN**self._pooling_weight * deviation
        )

    def _find_discontinuities(self, deviation: torch.Tensor) -> torch.Tensor:
        return self._amplified > _DISCONTINUITY_RATIO * deviation


def compute_bound(expected: torch.Tensor, noise: Noise | None, job: Job) -> torch.Tensor:
    """Return the absolute error allowed at each element of `expected`."""
    magnitudes = _compute_magnitudes(expected)
    if not (expected.is_floating_point() or expected.is_complex()) or not expected.numel():
        return torch.zeros_like(magnitudes)
    if job.atol is not None or job.rtol is not None:
        return (job.atol or 0.0) + (job.rtol or 0.0) * magnitudes
    deployed_dtype = torch.float16 if job.precision == "mixed" else get_input_dtype(job.precision or "fp32")
    coarsest = max(map(torch.finfo, (expected.dtype, deployed_dtype, torch.float32)), key=lambda info: info.eps)
    if noise is None or noise.allowance is None:
        epsilon = max(coarsest.eps, torch.finfo(torch.float16).eps)
        floor = _UNMEASURED_FLOOR * epsilon * (magnitudes + _pool_rms(magnitudes))
        return floor + (_NOISE_FACTOR * noise.largest if noise else 0.0)
    deviation = _compute_local_deviation(expected)
    floor = max(coarsest.eps, _FLOAT32_FLOOR) * magnitudes + coarsest.eps * coarsest.tiny
    floor += _APPROXIMATION_FLOOR * magnitudes.minimum(deviation) + _FLOAT32_FLOOR * deviation
    return noise.allowance.to(floor.device) + floor


def find_unmasked_elements(values: torch.Tensor) -> torch.Tensor:
    """Return the mask of the elements that determine an output's scale: the finite ones, less a mask's fill."""
    is_finite = values.abs() <= SATURATED
    is_unmasked = is_finite & (values.real > _MASK_THRESHOLD)
    return is_unmasked if is_unmasked.any() else is_finite


def compute_scale(tensor: torch.Tensor) -> float:
    values = upcast_to_double(tensor)
    magnitudes = values[find_unmasked_elements(values)].abs()
    return float(magnitudes.max()) if magnitudes.numel() else 0.0


def find_corrupted_slice(expected: torch.Tensor, actual: torch.Tensor) -> tuple[int, int, float, float] | None:
    """Return the axis, index, largest error and largest magnitude of a slice whose error is too large for noise.

    Nearly constant slices are skipped, as underflow and cancellation give them large but harmless relative errors.
    """
    errors, values = compute_errors(expected, actual), _compute_magnitudes(expected)
    min_range = _MIN_SLICE_RANGE * min(1.0, compute_scale(expected))
    for axis, size in enumerate(expected.shape):
        if expected.numel() < _MIN_SLICE_SIZE * size:
            continue
        slice_errors, slice_values = (tensor.movedim(axis, 0).reshape(size, -1) for tensor in (errors, values))
        smallest, largest = slice_values.aminmax(dim=1)
        is_corrupted = slice_errors.square().mean(1).sqrt() > _MAX_RELATIVE_ALLOWANCE * largest
        for index in (is_corrupted & (largest - smallest > min_range)).nonzero().flatten().tolist():
            return axis, index, float(slice_errors[index].max()), float(largest[index])
    return None


def _zero_nonfinite_values(tensor: torch.Tensor) -> torch.Tensor:
    values = upcast_to_double(tensor)
    return values.where(values.abs() <= SATURATED, 0)


def _compute_magnitudes(tensor: torch.Tensor) -> torch.Tensor:
    return _zero_nonfinite_values(tensor).abs()


def _minimize_over_axes(tensor: torch.Tensor, reduce_axis: Callable[[int], torch.Tensor]) -> torch.Tensor:
    """Any axis may hold channels of different scales. The one with the least result crosses the fewest of them."""
    results = [reduce_axis(axis) for axis, size in enumerate(tensor.shape) if size > 1]
    return functools.reduce(torch.minimum, results) if results else tensor.abs()


def _pool_rms(values: torch.Tensor) -> torch.Tensor:
    """Return the least root mean square of the lines through each element."""
    squares = values.double().square()
    return _minimize_over_axes(values, lambda axis: squares.mean(axis, keepdim=True).sqrt()).to(values.dtype)


def _pool_slice_rms(values: torch.Tensor) -> torch.Tensor:
    """Like `_pool_rms`, but at least the least root mean square of the slices through each element.

    Errors along one line can be correlated, and then a slice gives the better estimate.
    """
    squares = values.double().square()

    def pool_slices(axis: int) -> torch.Tensor:
        other_axes = [other for other in range(values.dim()) if other != axis]
        return (squares.mean(other_axes, keepdim=True) if values.numel() > values.size(axis) else squares.mean()).sqrt()

    return _pool_rms(values).maximum(_minimize_over_axes(values, pool_slices).to(values.dtype))


def _compute_local_deviation(expected: torch.Tensor) -> torch.Tensor:
    """Return the least standard deviation of the lines through each element. A common offset does not change it."""
    values = _zero_nonfinite_values(expected)
    values = values.where(find_unmasked_elements(values), 0)
    return _minimize_over_axes(values, lambda axis: values.std(axis, keepdim=True))
