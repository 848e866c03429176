"""Creates inputs of given sizes, and selects sizes inside a range that the examples do not cover."""

import math
import random
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from trt_codemod.verifier.model.precision import HALF_DTYPES
from trt_codemod.verifier.model.pytree import Call
from trt_codemod.verifier.protocol.input_specs import InputSpec

_MAX_ATTEMPTS = 8


def select_boundary_sizes[Axis: Hashable](grids: Mapping[Axis, Sequence[int]]) -> list[dict[Axis, int]]:
    """Return the middle, minimum and maximum size of every axis, without duplicates."""
    choices = [
        tuple((sizes[len(sizes) // 2], sizes[0], sizes[-1])[end] for sizes in grids.values()) for end in range(3)
    ]
    return [dict(zip(grids, choice, strict=True)) for choice in dict.fromkeys(choices)]


def generate_interior_sizes[Axis: Hashable](
    grids: Mapping[Axis, Sequence[int]], seed: int
) -> Iterator[dict[Axis, int]]:
    """Yield sizes between the bounds of `grids`.

    In alternate points all axes are at the same fraction of their ranges, since a model may require matching sizes. In
    the others the axes are independent, which detects an engine that swaps two of them.
    """
    generator = random.Random(seed)
    for index in range(_MAX_ATTEMPTS):
        shared = generator.uniform(0.1, 0.5) + 0.4 * (index % 4 == 2)
        fractions = [generator.uniform(0.1, 0.9) if index % 2 else shared for _ in grids]
        yield {
            axis: sizes[round(fraction * (len(sizes) - 1))]
            for (axis, sizes), fraction in zip(grids.items(), fractions, strict=True)
        }


SpecAxis = tuple[range, int]
"""A range, and how often it has occurred before in the same shape. Inputs that share both get the same size."""


def _list_axes(spec: InputSpec) -> list[SpecAxis]:
    return [(sizes, spec.sizes[:axis].count(sizes)) for axis, sizes in enumerate(spec.sizes)]


def build_size_grids(specs: Sequence[InputSpec]) -> dict[SpecAxis, Sequence[int]]:
    return {axis: axis[0] for spec in specs for axis in _list_axes(spec)}


def create_random_call(specs: Sequence[InputSpec], sizes: Mapping[SpecAxis, int]) -> Call:
    tensors = [
        (spec.keyword, _create_random_tensor(spec, [sizes[axis] for axis in _list_axes(spec)])) for spec in specs
    ]
    return Call(tuple(x for name, x in tensors if not name), {name: x for name, x in tensors if name})


def _create_random_tensor(spec: InputSpec, shape: list[int]) -> torch.Tensor:
    dtype = getattr(torch, spec.dtype)
    if not dtype.is_floating_point:
        return torch.randint(spec.bound, shape).to(dtype)
    values = torch.randn(shape).to(dtype)
    # The reference runs in float32, on exactly the values that the engine gets in half precision.
    return values.float() if dtype in HALF_DTYPES else values


def collect_axis_sizes(calls: Sequence[Call]) -> list[list[tuple[int, ...]]]:
    """Return, for each input tensor and each of its axes, the size in every call."""
    by_input = zip(*(call.get_tensors() for call in calls), strict=True)
    return [list(zip(*(tensor.shape for tensor in tensors), strict=True)) for tensors in by_input]


def infer_size_grid(sizes: Sequence[int]) -> range:
    """Return the range from the minimum to the maximum of `sizes`, in steps of their greatest common divisor."""
    return range(min(sizes), max(sizes) + 1, math.gcd(*sizes) or 1)


def is_resizable(call: Call) -> bool:
    """Integers and bools may be lengths, offsets or masks, which only the recipe can fit to another size."""
    return all(tensor.is_floating_point() for tensor in call.get_tensors())


def resize_examples(calls: Sequence[Call], seed: int) -> Iterator[Call]:
    """Yield the largest of `calls`, truncated or repeated to sizes between those of `calls`."""
    grids, resize = create_resizer(calls)
    return map(resize, generate_interior_sizes(grids, seed))


def create_resizer(calls: Sequence[Call]) -> tuple[Mapping[Any, Sequence[int]], Callable[[Mapping[Any, int]], Call]]:
    """Return the sizes between those of `calls`, and a function that resizes the largest call to a choice of them."""
    axis_sizes = collect_axis_sizes(calls)
    largest = max(calls, key=lambda call: sum(tensor.numel() for tensor in call.get_tensors()))

    def resize_call(sizes: Mapping[Any, int]) -> Call:
        leaves, tree_spec = pytree.tree_flatten((largest.args, largest.kwargs))
        shapes = iter([sizes[axis] for axis in axes] for axes in axis_sizes)
        resized = [_resize_tensor(leaf, next(shapes)) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        return Call(*pytree.tree_unflatten(resized, tree_spec))

    return {axis: infer_size_grid(axis) for axes in axis_sizes for axis in axes}, resize_call


def _resize_tensor(tensor: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    for axis, size in enumerate(shape):
        if size != tensor.shape[axis] > 0:
            tensor = tensor.index_select(axis, torch.arange(size, device=tensor.device) % tensor.shape[axis])
    return tensor
