"""Records what a caller can observe of one call, and compares two such records."""

from typing import NamedTuple

import torch
from input_variants import copy_inputs
from torch.utils._pytree import tree_flatten, tree_leaves

TOLERANCES = {torch.float64: 1e-10, torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}
"""Relative to the sum of an element's magnitude and the tensor's mean magnitude. For half, it is four ulps."""


class Observation(NamedTuple):
    container: str
    values: list
    """The results, then the inputs and the module's buffers after the call."""
    aliasing: list
    """For each result: the inputs and results whose storage it shares, and the inputs that a write to it changes."""
    contiguous: list


def _get_storage(value):
    return value.untyped_storage().data_ptr() if isinstance(value, torch.Tensor) and value.numel() else None


def _snapshot_values(values):
    return [value.detach().clone() if isinstance(value, torch.Tensor) else value for value in values]


def _find_written_inputs(result, inputs):
    tensors = [value for value in inputs if isinstance(value, torch.Tensor)]
    for tensor in tensors:
        tensor.zero_()
    try:
        result.copy_(torch.ones(result.shape))
    except RuntimeError:
        return "not writable"
    return [tensor.count_nonzero().item() for tensor in tensors]


def observe_call(model, inputs, normalize=None):
    inputs = copy_inputs(inputs)
    torch.manual_seed(0)
    with torch.no_grad():
        output = model(*inputs)
        results, container = tree_flatten(output)
        compared = tree_leaves(normalize(output, *inputs)) if normalize else results
        values = _snapshot_values([*compared, *inputs, *model.buffers()])
        storages = [_get_storage(value) for value in (*inputs, *results)]
        tensors = [result for result in results if _get_storage(result)]
        aliasing = [
            ([storage == _get_storage(tensor) for storage in storages], _find_written_inputs(tensor, inputs))
            for tensor in tensors
        ]
    return Observation(
        " ".join(str(container).split()), values, aliasing, [tensor.is_contiguous() for tensor in tensors]
    )


def _find_close_elements(actual, expected, tolerance):
    actual, expected = actual.double(), expected.double()
    is_finite = expected.isfinite()
    scale = expected[is_finite].abs().mean().nan_to_num()
    is_close = is_finite & ((actual - expected).abs() <= tolerance * (expected.abs() + scale))
    return is_close | (actual == expected) | (actual.isnan() & expected.isnan())


def _compare_values(actual, expected, reference, tolerance_factor):
    if not isinstance(expected, torch.Tensor) or not isinstance(actual, torch.Tensor):
        if type(actual) is not type(expected):
            yield "type", f"{type(actual).__name__}, expected {type(expected).__name__}"
        elif repr(actual) != repr(expected):
            yield "values", f"{actual!r}, expected {expected!r}"
        return
    for aspect in ("shape", "dtype"):
        if getattr(actual, aspect) != getattr(expected, aspect):
            yield aspect, f"{getattr(actual, aspect)}, expected {getattr(expected, aspect)}"
            return
    if expected.is_complex():
        actual, expected, reference = torch.view_as_real(actual), torch.view_as_real(expected), None
    tolerance = TOLERANCES.get(expected.dtype, 0) * tolerance_factor
    is_close = _find_close_elements(actual, expected, tolerance)
    if isinstance(reference, torch.Tensor) and reference.shape == expected.shape:
        is_close |= _find_close_elements(actual, reference, tolerance)
    if not is_close.all():
        examples = f"{actual[~is_close][:3].tolist()}, expected {expected[~is_close][:3].tolist()}"
        yield "values", f"{int((~is_close).sum())} of {is_close.numel()} differ: {examples}"


def compare_observations(actual, expected, tolerance_factor, reference=None):
    """Yields the aspect and a description of each difference. A value may instead match `reference`, a float64 run."""
    if actual.container != expected.container:
        yield "container", f"{actual.container}, expected {expected.container}"
    if len(actual.values) != len(expected.values):
        yield "values", f"{len(actual.values)} values, expected {len(expected.values)}"
        return
    references = reference.values if reference else [None] * len(expected.values)
    for values in zip(actual.values, expected.values, references, strict=True):
        yield from _compare_values(*values, tolerance_factor)
    if actual.aliasing != expected.aliasing:
        yield "aliasing", f"{actual.aliasing}, expected {expected.aliasing}"
    if any(old and not new for new, old in zip(actual.contiguous, expected.contiguous, strict=False)):
        yield "layout", "the result is not contiguous, so `view` may raise"
