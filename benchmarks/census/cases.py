"""One call of an operator as a model, and the same call at other sizes."""

import functools
import importlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.utils import _pytree as pytree

Tensors = list[torch.Tensor]

_IMAGE_OPERATORS = re.compile(
    r"functional\.\w*(pool|pad|interpolate|upsample|unfold|pixel|conv|grid_sample|_norm)|roi_"
)


@dataclass(frozen=True)
class Case:
    callee: str
    """A name under `torch`, `torchvision` or `operator`."""
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    input_count: int = 99
    """How many of its tensors, from the first, are inputs of the model. The others are weights."""
    larger_inputs: dict[str, Tensors] = field(default_factory=dict)
    """Its inputs at a second size, for each set of dynamic axes that the call allows."""
    is_deterministic: bool = True
    """Whether its values can be compared: they are neither random nor uninitialised."""
    source: tuple[str, str] | None = None
    """Source text, and the method of its `Model` that runs instead of this call on the same tensors."""

    def list_tensors(self) -> Tensors:
        return [leaf for leaf in pytree.tree_leaves((self.args, self.kwargs)) if isinstance(leaf, torch.Tensor)]

    def list_inputs(self) -> Tensors:
        """A model's inputs are real, so a complex tensor is passed as pairs."""
        return [torch.view_as_real(x) if x.is_complex() else x for x in self.list_tensors()[: self.input_count]]

    def list_weights(self) -> Tensors:
        return self.list_tensors()[self.input_count :]

    def call_operator(self, tensors: Sequence[torch.Tensor]) -> Any:
        if self.source:
            return getattr(instantiate_model(self.source[0]), self.source[1])(*tensors)
        remaining = iter(tensors)

        def substitute_tensor(example: torch.Tensor) -> torch.Tensor:
            x = next(remaining)
            return torch.complex(x[..., 0], x[..., 1]) if example.is_complex() and not x.is_complex() else x

        args, kwargs = pytree.tree_map_only(torch.Tensor, substitute_tensor, (self.args, self.kwargs))
        return resolve_callee(self.callee)(*args, **kwargs)

    def compute_outputs(self, tensors: Sequence[torch.Tensor]) -> Tensors:
        """Each result feeds one more layer, as in a model, so that no input is also an output."""
        results = [leaf for leaf in pytree.tree_leaves(self.call_operator(tensors)) if isinstance(leaf, torch.Tensor)]
        return [(torch.view_as_real(x.resolve_conj()) if x.is_complex() else x).float() * 0.5 for x in results]

    def run_eager(self, inputs: Tensors) -> Tensors:
        return self.compute_outputs([x.clone() for x in (*inputs, *self.list_weights())])

    def format_arguments(self) -> str:
        def format_value(value: Any) -> str:
            if isinstance(value, torch.Tensor):
                return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
            return f"[{', '.join(map(format_value, value))}]" if isinstance(value, (list, tuple)) else repr(value)

        return ", ".join(
            [*map(format_value, self.args), *(f"{name}={format_value(value)}" for name, value in self.kwargs.items())]
        )


def resolve_callee(callee: str) -> Any:
    root, *path = callee.split(".")
    return functools.reduce(getattr, path, importlib.import_module(root))


@functools.cache
def instantiate_model(source: str) -> Any:
    names: dict[str, Any] = {}
    exec(source, names)
    return names["Model"]()


class CaseModel(torch.nn.Module):
    """Several cases in one graph. One build for all of them costs little more than a build for one."""

    def __init__(self, cases: Sequence[Case]) -> None:
        super().__init__()
        self.cases = cases
        for index, weight in enumerate(weight for case in cases for weight in case.list_weights()):
            self.register_buffer(f"weight{index}", weight.clone())

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        remaining_inputs, weights, outputs = iter(inputs), self.buffers(), []
        for case in self.cases:
            outputs += case.compute_outputs(
                [next(remaining_inputs) for _ in case.list_inputs()] + [next(weights) for _ in case.list_weights()]
            )
        return tuple(outputs)


def add_larger_inputs(case: Case) -> Case:
    """Find, by running the call, which axes can be doubled: the maximal set, the batch, and the image axes."""
    inputs, rank = case.list_inputs(), case.list_tensors()[0].dim()
    expected, larger_inputs = case.run_eager(inputs), {}
    choices = {
        "all": range(rank),
        "batch": range(min(rank, 1)),
        "image": range(2, rank * bool(_IMAGE_OPERATORS.search(case.callee))),
    }
    for sizes, axes in choices.items():
        enlarged = inputs
        for axis in axes:
            if enlarged[0].size(axis) == inputs[0].size(axis):
                enlarged = _double_axis(case, enlarged, axis, len(expected)) or enlarged
        if enlarged is not inputs:
            larger_inputs[sizes] = enlarged
    if (
        "batch" in larger_inputs
        and case.is_deterministic
        and not all(map(_is_batch_extension, case.run_eager(larger_inputs["batch"]), expected))
    ):
        del larger_inputs["batch"]  # the operator works along that axis
    return replace(case, larger_inputs=larger_inputs)


def _double_axis(case: Case, inputs: Tensors, axis: int, output_count: int) -> Tensors | None:
    """Double an axis of the first input, and the axes of the same size that are coupled to it."""
    size, from_end = inputs[0].size(axis), axis - inputs[0].dim()
    choices: list[Callable[[int, int, int], bool]] = [
        lambda index, dim, rank: dim - rank == from_end,
        lambda index, dim, rank: dim == axis,
        lambda index, dim, rank: index == 0 and dim == axis,
        lambda index, dim, rank: True,
    ]
    for is_coupled in choices if size > 1 else []:
        enlarged = list(inputs)
        for index, x in enumerate(inputs):
            for dim in range(x.dim()):
                if x.size(dim) == size and is_coupled(index, dim, x.dim()):
                    half = enlarged[index]
                    # Exact copies would tie in a sort and make a matrix singular.
                    other = half * (0.9 + 0.1 * torch.rand_like(half)) if half.is_floating_point() else half
                    enlarged[index] = torch.cat([half, other], dim)
        try:
            if len(case.run_eager(enlarged)) == output_count:
                return enlarged
        except Exception:  # Operators reject sizes with errors of many types.
            continue
    return None


def _is_batch_extension(large: torch.Tensor, small: torch.Tensor) -> bool:
    if large.dim() != small.dim() or not small.dim() or large.shape != (2 * len(small), *small.shape[1:]):
        return False
    return torch.allclose(large[: len(small)], small, rtol=1e-3, atol=1e-4, equal_nan=True)
