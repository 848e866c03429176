"""Finds other sizes at which a model runs, so that no test has to list them."""

import inspect

import torch
from model_loading import clone_inputs

_SIZE_INCREMENTS = (1, 2, 3, 6)
"""An axis grows by the first of these that the model accepts."""


def find_input_sets(module, extra_input_sets=()):
    """Return lists of input sets, from the list with the most dynamic axes to the one with only `inputs()`.

    A file can choose its sizes by defining `inputs(n)`.
    """
    torch.manual_seed(0)
    first = tuple(module.inputs())
    if inspect.signature(module.inputs).parameters:
        return [[first, module.inputs(4), module.inputs(10)], [first]]
    sizes = list(dict.fromkeys(size for x in first if torch.is_tensor(x) for size in x.shape if size > 1))
    enlarged, accepted_sets = first, []
    for size in sizes:
        candidates = (
            _enlarge_inputs(enlarged, first, size, size + increment) for increment in (*_SIZE_INCREMENTS, size)
        )
        if accepted := next((inputs for inputs in candidates if _is_accepted_input(module, inputs)), None):
            enlarged = accepted
            accepted_sets.append(accepted)
    choices = [[first, enlarged, *extra_input_sets]] if accepted_sets else []
    choices += [
        [first, inputs]
        for inputs in (*extra_input_sets, *accepted_sets[:1])
        if len(accepted_sets) + len(extra_input_sets) > 1 or not accepted_sets
    ]
    return [*choices, [first]]


def find_dynamic_axes(sets):
    """Return, for each input, the axes whose size is not the same in all sets."""
    return [
        [axis for axis in range(values[0].dim()) if len({x.size(axis) for x in values}) > 1]
        if torch.is_tensor(values[0])
        else []
        for values in zip(*sets, strict=True)
    ]


def _enlarge_inputs(inputs, first, size, new_size):
    """Repeat elements along every axis that has `size` in `first`, which keeps indices and masks valid."""
    result = []
    for x, original in zip(inputs, first, strict=True):
        for axis in (axis for axis, n in enumerate(getattr(original, "shape", ())) if n == size):
            x = x.index_select(axis, torch.arange(new_size) % size)
            x = x + torch.rand_like(x) * 0.01 if x.is_floating_point() else x  # no ties
        result.append(x)
    return tuple(result)


def _is_accepted_input(module, inputs):
    try:
        module.Model().eval()(*clone_inputs(inputs))
    except Exception:
        return False
    return True
