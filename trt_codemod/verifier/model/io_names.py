"""Derives the names of a captured model's input and output tensors."""

import inspect
import keyword
import re
from collections.abc import Collection, Iterable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from trt_codemod.verifier.model.pytree import Call, Leaves


def derive_input_names(model: torch.nn.Module | None, call: Call, reserved: Collection[str] = ()) -> list[str]:
    """Use the parameter names of `forward`. A nested tensor appends its key or index, as in `batch_mask`."""
    parameters = _get_positional_parameters(model)
    unnamed = (f"input_{index}" for index in range(len(parameters), len(call.args)))
    labels = [
        name + pytree.keystr(path)
        for name, value in (*zip((*parameters, *unnamed), call.args, strict=False), *call.kwargs.items())
        for path, leaf in _flatten_with_paths(value)
        if isinstance(leaf, torch.Tensor)
    ]
    return _create_identifiers(labels, reserved)


def derive_output_names(output: Leaves, reserved: Collection[str]) -> list[str]:
    """Return `output` for a single tensor, `output_0` for one in a tuple, and `logits` for one under that key."""
    labels = [label for label, leaf in output if isinstance(leaf, torch.Tensor)]
    return _create_identifiers((re.sub(r"^output(\.|\[')", "", label) for label in labels), reserved)


def _get_positional_parameters(model: torch.nn.Module | None) -> list[str]:
    if model is None:
        return []
    if isinstance(model, torch.jit.ScriptModule):
        return [argument.name for argument in model._c._get_method("forward").schema.arguments[1:]]
    try:
        parameters = inspect.signature(model.forward).parameters.values()
    except ValueError:  # `forward` is one of torch's built-in functions.
        return []
    return [
        parameter.name
        for parameter in parameters
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    ]


def _flatten_with_paths(value: Any) -> list[tuple[Any, Any]]:
    try:
        return list(pytree.tree_leaves_with_path(value))
    except ValueError:  # A class may be registered without keys for its members.
        return [((), leaf) for leaf in pytree.tree_leaves(value)]


def _create_identifiers(labels: Iterable[str], reserved: Collection[str]) -> list[str]:
    names: list[str] = []
    for label in labels:
        base = label if label.isidentifier() else "_".join(re.findall(r"\w+", label))
        name = base = base if base.isidentifier() else f"tensor_{base}"
        suffix = 0
        while name in names or name in reserved or keyword.iskeyword(name):
            suffix += 1
            name = f"{base}_{suffix}"
        names.append(name)
    return names
