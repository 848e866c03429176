"""Wraps a model in the signature that compilers require: tensor inputs and tensor outputs."""

import __future__

import builtins
import contextlib
import functools
import inspect
import keyword
import linecache
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch.utils import _pytree as pytree

from trt_codemod.config.options import Precision
from trt_codemod.verifier.model.input_generation import collect_axis_sizes, infer_size_grid
from trt_codemod.verifier.model.io_names import derive_input_names, derive_output_names
from trt_codemod.verifier.model.precision import enable_autocast
from trt_codemod.verifier.model.pytree import Call, Leaves, walk_leaves
from trt_codemod.verifier.model.state import AttributeCopyMode, Snapshot
from trt_codemod.verifier.protocol.environment import parse_release

Runner = Callable[..., Any]
"""Takes the tensors of a call, in order."""


def execute_source(source: str, namespace: dict[str, Any], *, lazy_annotations: bool = False) -> dict[str, Any]:
    """Execute `source` in `namespace`, and register it in `linecache` so that TorchScript can read it."""
    filename = f"<generated {len(linecache.cache)} {hash(source):x}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    flags = __future__.annotations.compiler_flag if lazy_annotations else 0
    exec(compile(source, filename, "exec", flags, dont_inherit=True), namespace)
    return namespace


class Adapter(torch.nn.Module):
    """The base of the generated wrappers."""

    def __init__(self, model: torch.nn.Module | None) -> None:
        super().__init__()
        self.model = model
        self.training = False


def build_adapter(
    model: torch.nn.Module | None, call: Call, callee: str = "self.model", result: str = "{}", **names: Any
) -> torch.nn.Module:
    """Return a module that takes the tensors of `call`, and forwards them with its keywords, nesting and constants."""
    # `ExportedProgram.module()` renames a parameter such as `input`, and Torch-TensorRT 2.14 then mismatches ranges.
    parameters = derive_input_names(model, call, reserved=("self", *vars(builtins), *names))
    unused = iter(parameters)

    def format_argument(value: Any) -> str:
        if isinstance(value, torch.Tensor):
            return next(unused)
        if type(value) in (list, tuple, torch.Size):
            items = "".join(f"{format_argument(item)}, " for item in value)
            return f"({items})" if type(value) is tuple else f"[{items}]"
        if type(value) is dict:
            return (
                "{" + ", ".join(f"{format_argument(key)}: {format_argument(item)}" for key, item in value.items()) + "}"
            )
        if type(value) in (type(None), bool, int, str) or (type(value) is float and math.isfinite(value)):
            return repr(value)
        name = f"_constant{len(names)}"
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            names[name] = type(value)
            return f"{name}({', '.join(map(format_argument, value))})"
        members, tree_spec = pytree.tree_flatten(value)
        if tree_spec.is_leaf() or isinstance(value, torch.nn.Module):
            names[name] = value
            return name
        names[name] = tree_spec.unflatten
        return f"{name}({format_argument(members)})"

    arguments = [format_argument(value) for value in call.args]
    for key, value in call.kwargs.items():
        is_direct = key.isidentifier() and not keyword.iskeyword(key)
        arguments.append(f"{key}={format_argument(value)}" if is_direct else f"**{{{key!r}: {format_argument(value)}}}")
    expression = result.format(f"{callee}({', '.join(arguments)})")
    source = f"class Wrapper(Adapter):\n    def forward(self, {', '.join(parameters)}):\n        return {expression}\n"
    module = ModuleType(f"generated_{len(sys.modules)}")
    sys.modules[module.__name__] = module
    vars(module).update(names, Adapter=Adapter)
    wrapper: torch.nn.Module = execute_source(source, vars(module))["Wrapper"](model)
    return wrapper


@dataclass
class ExportWrapper:
    """A model and its calls, on the device and in the precision to compile for."""

    model: torch.nn.Module
    calls: list[Call]
    output: Leaves
    """The eager output of the first call."""
    precision: Precision
    scratch_directory: Path
    stateful: bool = False
    ranges: list[dict[int, tuple[int, int]]] = field(init=False)
    """For each tensor, the axes whose size differs between calls."""

    def __post_init__(self) -> None:
        self.ranges = [
            {axis: (min(sizes), max(sizes)) for axis, sizes in enumerate(axes) if len(set(sizes)) > 1}
            for axes in collect_axis_sizes(self.calls)
        ]

    @property
    def input_names(self) -> list[str]:
        return derive_input_names(self.model, self.calls[0])

    @property
    def output_names(self) -> list[str]:
        return derive_output_names(self.output, reserved=self.input_names)

    @property
    def dynamic(self) -> bool:
        return any(self.ranges)

    def get_example_tensors(self) -> tuple[torch.Tensor, ...]:
        return clone_tensors(self.get_example_call())

    def get_example_call(self) -> Call:
        """Return the first call with no dynamic axis of size 1, which `torch.export` would specialize."""

        def count_unit_axes(call: Call) -> int:
            return sum(
                x.shape[axis] < 2 for x, axes in zip(call.get_tensors(), self.ranges, strict=True) for axis in axes
            )

        return min(self.calls, key=count_unit_axes)

    def get_shape_range(self, index: int) -> tuple[tuple[int, ...], ...]:
        """Return the minimum, optimal and maximum shape of the input at `index`."""
        optimal, axes = tuple(self.get_example_tensors()[index].shape), self.ranges[index]
        low, high = (tuple(axes[a][end] if a in axes else size for a, size in enumerate(optimal)) for end in (0, 1))
        return low, optimal, high

    def get_dynamic_shapes(self) -> tuple[dict[int, Any], ...] | None:
        """Return `dynamic_shapes` for `torch.export`, which then rejects a model that specializes one of these axes."""
        if not self.dynamic:
            return None
        # Before 2.8 only a named dimension can have bounds.
        dim = _create_unnamed_dim if parse_release(torch.__version__) >= (2, 8) else functools.cache(_create_named_dim)
        by_input = zip(collect_axis_sizes(self.calls), self.ranges, strict=True)
        return tuple({axis: dim(sizes[axis]) for axis in axes} for sizes, axes in by_input)

    def build_flat_module(self, *, autocast: bool = False) -> torch.nn.Module:
        """Return a module for tracing and exporting, whose output is one tensor or a tuple of tensors."""
        tensor_labels = {label for label, leaf in self.output if isinstance(leaf, torch.Tensor)}
        device = self.calls[0].get_tensors()[0].device.type
        initial_state = Snapshot(self.model) if self.stateful else None

        def run_model(model: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            with contextlib.ExitStack() as modes:
                if autocast:
                    modes.enter_context(enable_autocast(device))
                if self.stateful and device == "cpu":
                    modes.enter_context(AttributeCopyMode(self.model))
                output = model(*args, **kwargs)
            tensors = tuple(leaf for label, leaf in walk_leaves(output, "output") if label in tensor_labels)
            if initial_state is not None and is_tracing():
                _restore_state_untraced(initial_state)
            return tensors[0] if len(tensors) == 1 else tensors

        return build_adapter(
            self.model,
            self.calls[0],
            "_bound(self.model)",
            _bound=lambda bound_model: functools.partial(run_model, bound_model),
        )

    def build_scriptable_module(self) -> torch.nn.Module:
        """Return the model itself if its `forward` takes only the call's tensors, and otherwise an adapter."""
        call = self.calls[0]
        is_direct = not call.kwargs and all(isinstance(value, torch.Tensor) for value in call.args)
        if isinstance(self.model, torch.jit.ScriptModule):
            return self.model if is_direct else build_adapter(self.model, call)
        parameters = inspect.signature(self.model.forward).parameters.values()
        optional = any(p.default is not p.empty or "None" in str(p) or "Optional" in str(p) for p in parameters)
        return self.model if is_direct and not optional else build_adapter(self.model, call)


def _create_unnamed_dim(sizes: tuple[int, ...]) -> Any:
    dynamic: Any = torch.export.Dim.DYNAMIC
    return dynamic(min=min(sizes), max=max(sizes))


def _create_named_dim(sizes: tuple[int, ...]) -> Any:
    """Export must prove each guard on a named dimension, so the step and the equal axes must be declared."""
    grid, name = infer_size_grid(sizes), "size_" + "_".join(map(str, sizes))
    steps: Any = torch.export.Dim(name, min=grid[0] // grid.step, max=grid[-1] // grid.step)
    return steps if grid.step == 1 else grid.step * steps


def _restore_state_untraced(snapshot: Snapshot) -> None:
    """The TorchScript exporter reads the buffers after tracing, and would save the values that the call wrote."""
    with pause_tracing():
        snapshot.restore_state()


def is_tracing() -> bool:
    return bool(torch.jit.is_tracing())  # type: ignore[attr-defined, no-untyped-call]


@contextlib.contextmanager
def pause_tracing() -> Iterator[None]:
    """Keep the operators of the block out of the current trace. PyTorch has no public function for this."""
    tracer = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch._C._set_tracing_state(tracer)  # type: ignore[attr-defined]


def clone_tensors(call: Call) -> tuple[torch.Tensor, ...]:
    """Return separate copies, because a tracer merges a tensor that is passed twice into one input."""
    return tuple(tensor.clone(memory_format=torch.contiguous_format) for tensor in call.get_tensors())
