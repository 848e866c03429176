"""Imports a recipe, and creates its model and inputs identically in every process."""

import contextlib
import functools
import importlib
import importlib.util
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from trt_codemod.config.options import PRECISIONS, Precision
from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.model.input_generation import (
    build_size_grids,
    create_random_call,
    generate_interior_sizes,
    is_resizable,
    resize_examples,
    select_boundary_sizes,
)
from trt_codemod.verifier.model.pytree import Call, set_seed
from trt_codemod.verifier.protocol.input_specs import parse_input, parse_precision
from trt_codemod.verifier.protocol.jobs import Job
from trt_codemod.verifier.protocol.recipe_names import is_file_path, split_recipe
from trt_codemod.verifier.sources.module_reload import isolate_imports

_SEED_STRIDE = 100
"""The number of seeds reserved for each value of `Job.seed`."""


class Recipe:
    def __init__(self, job: Job) -> None:
        self._job = job
        source, self._name = split_recipe(job.recipe)
        set_seed(0)
        self._module = _import_file(Path(source)) if is_file_path(source) else importlib.import_module(source)
        try:
            self._factory: Any = functools.reduce(getattr, self._name.split("."), self._module)
        except AttributeError:
            raise CodemodError(f"{source}: defines no `{self._name}`, a callable that returns the module") from None
        if not callable(self._factory):
            raise CodemodError(f"{source}: `{self._name}` is not callable")

    def build_model(self) -> torch.nn.Module:
        set_seed(0)
        model = self._factory if isinstance(self._factory, torch.nn.Module) else self._factory()
        if not isinstance(model, torch.nn.Module):
            kind = type(model).__name__
            raise CodemodError(f"{self._job.recipe}: `{self._name}()` returns {kind}, not a torch.nn.Module")
        model.eval()
        return model

    def get_precision(self) -> Precision | None:
        """Return the recipe's `PRECISION`.

        A value that is not a string or a dtype belongs to the model, and is ignored.
        """
        declared = self._get_declaration("PRECISION")
        if not isinstance(declared, (str, torch.dtype)):
            return None
        if precision := parse_precision(str(declared).removeprefix("torch.")):
            return precision
        raise CodemodError(f"{self._job.recipe}: PRECISION is {declared!r}; choose from {', '.join(PRECISIONS)}")

    def get_compare_function(self) -> Callable[[Any, Any], Any] | None:
        """Return the recipe's `compare(expected, actual)`, if it defines one."""
        function: Callable[[Any, Any], Any] | None = self._get_hook("compare")
        return function

    def create_calls(self) -> list[Call]:
        """Return at least two calls. New values in the second expose a result that tracing made constant."""
        calls = self._sample_calls(1)
        if len(calls) == 1:
            calls.append(_select_compatible_call(self._sample_calls(2)[0], calls[0]))
        if not calls[0].get_tensors():
            raise CodemodError(f"{self._job.recipe}: the inputs hold no tensor")
        for index, call in enumerate(calls, 1):
            if call.describe_structure() != calls[0].describe_structure():
                raise CodemodError(
                    f"{self._job.recipe}: input set {index} differs from the first in more than tensor sizes and "
                    "values, so one engine cannot serve both"
                )
        return calls

    def generate_interior_calls(self, examples: list[Call]) -> Iterator[Call] | None:
        """Return calls with sizes between those of `examples`, which the model may reject, or None if impossible."""
        set_seed(self._job.seed * _SEED_STRIDE)
        if declared_sizes := self.get_declared_sizes():
            return _generate_valid_calls(declared_sizes[1], generate_interior_sizes(declared_sizes[0], self._job.seed))
        return resize_examples(examples, self._job.seed) if is_resizable(examples[0]) else None

    def generate_extra_calls(self, examples: list[Call]) -> Iterator[Call]:
        """Yield more calls like `examples`, for a stateful model, until the recipe raises an exception."""
        for index in range(3, _SEED_STRIDE):
            try:
                calls = self._sample_calls(index)
            except Exception:
                return
            yield from map(_select_compatible_call, calls, examples)

    def _sample_calls(self, index: int) -> list[Call]:
        set_seed(self._job.seed * _SEED_STRIDE + index)
        inputs, input_sets = (None, None) if self._job.inputs else map(self._get_hook, ("inputs", "input_sets"))
        calls = [
            self._convert_to_call(values)
            for values in ([inputs()] if inputs else []) + (list(input_sets()) if input_sets else [])
        ]
        if declared_sizes := self.get_declared_sizes():
            calls += map(declared_sizes[1], select_boundary_sizes(declared_sizes[0]))
        elif inputs is None and input_sets is None:
            raise CodemodError(f"{self._job.recipe}: defines no `inputs()`; add it, or pass --input 1x3x224x224")
        if not calls:
            raise CodemodError(f"{self._job.recipe}: `input_sets()` is empty")
        return calls

    def get_declared_sizes(self) -> tuple[Mapping[Any, Sequence[int]], Callable[[Mapping[Any, int]], Call]] | None:
        """Return the allowed sizes of each axis, and a function that creates a call for one choice of them."""
        if self._job.inputs:
            specs = [parse_input(text) for text in self._job.inputs]
            return build_size_grids(specs), functools.partial(create_random_call, specs)
        if (create_call := self._get_hook("inputs_for")) is None:
            return None
        sizes = self._get_declaration("SIZES")
        if not (isinstance(sizes, Mapping) and sizes and all(map(_is_grid, sizes.values()))):
            example = '{"height": range(256, 1025, 32)}'
            raise CodemodError(f"{self._job.recipe}: `inputs_for` needs `SIZES` for its arguments, such as {example}")
        return {name: sorted(grid) for name, grid in sizes.items()}, lambda point: self._convert_to_call(
            create_call(**point)
        )

    def _get_declaration(self, name: str) -> Any:
        """Attributes of the factory take precedence, so that one file can define many recipes."""
        factory_value = None if isinstance(self._factory, type) else getattr(self._factory, name, None)
        return factory_value or getattr(self._module, name, None)

    def _get_hook(self, name: str) -> Any:
        hook = self._get_declaration(name)
        if hook is not None and not callable(hook):
            raise CodemodError(f"{self._job.recipe}: `{name}` must be a function")
        return hook

    def _convert_to_call(self, values: Any) -> Call:
        keywords = dict(hook()) if (hook := self._get_hook("keyword_inputs")) else {}
        if isinstance(values, Mapping):
            return Call((), keywords | dict(values))
        if isinstance(values, torch.Tensor):
            return Call((values,), keywords)
        if isinstance(values, (tuple, list)):
            return Call(tuple(values), keywords)
        kind = type(values).__name__
        raise CodemodError(f"{self._job.recipe}: inputs must be a tuple, or a dict of keywords, not {kind}")


@contextlib.contextmanager
def load_recipe(job: Job, sources: Mapping[Path, str]) -> Iterator[Recipe]:
    """Import the recipe with the file texts in `sources`."""
    with isolate_imports(sources):
        sys.argv = [job.recipe]
        yield Recipe(job)


def _import_file(path: Path) -> ModuleType:
    path = path.resolve()
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").exists():
        root, parts = root.parent, [root.name, *parts]
    sys.path.insert(0, str(root))
    sys.path.append(str(path.parent))
    if path.suffix == ".py" and all(part.isidentifier() for part in parts):
        # Under its package name, relative imports work and a sibling module that imports it gets the same module.
        with contextlib.suppress(ImportError, ValueError):
            top = importlib.util.find_spec(parts[0])
            if not (top and top.origin and Path(top.origin).resolve().is_relative_to(root)):
                parts = []
        if parts and (len(parts) > 1 or parts[0] not in sys.modules):
            return importlib.import_module(".".join(parts))
    name = "recipe_" + re.sub(r"\W", "_", path.stem, flags=re.ASCII)
    loader = SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _select_compatible_call(call: Call, example: Call) -> Call:
    """Return `call` if it has the structure and the shapes of `example`, and otherwise `example`."""
    has_same_structure = call.describe_structure() == example.describe_structure()
    return call if has_same_structure and call.get_shapes() == example.get_shapes() else example


def _is_grid(sizes: Any) -> bool:
    return isinstance(sizes, Sequence) and bool(sizes) and all(type(size) is int and size >= 0 for size in sizes)


def _generate_valid_calls(
    create_call: Callable[[Mapping[Any, int]], Call], points: Iterable[Mapping[Any, int]]
) -> Iterator[Call]:
    """Skip the points for which `create_call` raises, as a recipe may for incompatible sizes."""
    for sizes in points:
        with contextlib.suppress(Exception):
            yield create_call(sizes)
