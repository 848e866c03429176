"""Flattens and copies nested arguments and results."""

import copy
import dataclasses
import enum
import random
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.utils import _pytree as pytree

Leaves = list[tuple[str, Any]]
"""Tensors and Python scalars, each with a label such as `output[0]['boxes']`."""

SCALAR_TYPES = (type(None), bool, int, float, complex, str, bytes)
_MAX_DEPTH = 12


@dataclasses.dataclass
class Call:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def get_tensors(self) -> list[torch.Tensor]:
        return [leaf for leaf in pytree.tree_leaves((self.args, self.kwargs)) if isinstance(leaf, torch.Tensor)]

    def get_shapes(self) -> tuple[torch.Size, ...]:
        return tuple(tensor.shape for tensor in self.get_tensors())

    def copy(self, device: str | None = None, cast: tuple[torch.dtype, torch.dtype] | None = None) -> "Call":
        """Copy the arguments, which a model may modify. A tensor that is passed twice remains one tensor."""
        copies: dict[int, Any] = {}

        def copy_leaf(leaf: Any) -> Any:
            if id(leaf) not in copies:
                if isinstance(leaf, torch.Tensor):
                    dtype = cast[1] if cast and leaf.dtype == cast[0] else leaf.dtype
                    copies[id(leaf)] = leaf.detach().to(device or leaf.device, dtype, copy=True)
                else:
                    copies[id(leaf)] = leaf if callable(leaf) else copy.deepcopy(leaf)
            return copies[id(leaf)]

        return Call(*pytree.tree_map(copy_leaf, (self.args, self.kwargs)))

    def describe_structure(self) -> str:
        """Return a string that is equal for calls that differ only in the sizes and values of tensors."""
        leaves, tree_spec = pytree.tree_flatten((self.args, self.kwargs))
        kinds = [
            (x.dtype, x.dim()) if isinstance(x, torch.Tensor) else x if isinstance(x, SCALAR_TYPES) else type(x)
            for x in leaves
        ]
        return f"{tree_spec}{kinds}"


def set_seed(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)


def walk_leaves(value: Any, label: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield the labelled leaves of `value` without copying them, so that a tracer can follow them."""
    if isinstance(value, (torch.Tensor, *SCALAR_TYPES)):
        yield label, value
    elif isinstance(value, (torch.dtype, enum.Enum, range, slice)):
        yield label, repr(value)
    elif type(value).__module__ == "numpy" and hasattr(value, "dtype"):
        yield label, torch.tensor(value.copy()) if value.dtype.kind in "biufc" else repr(value)
    elif depth < _MAX_DEPTH and (members := _list_members(value)):
        for suffix, member in members:
            yield from walk_leaves(member, label + suffix, depth + 1)
    else:
        yield label, f"<{type(value).__name__}>"


def copy_leaves(value: Any, label: str) -> Leaves:
    """Return copies of the labelled leaves of `value`, which later writes do not affect."""
    return [(name, x.detach().clone() if isinstance(x, torch.Tensor) else x) for name, x in walk_leaves(value, label)]


def has_nan(leaves: Leaves) -> bool:
    return any(isinstance(leaf, torch.Tensor) and leaf.isnan().any() for _, leaf in leaves)


def _list_members(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, Mapping):
        return [(f"[{key!r}]" if isinstance(key, SCALAR_TYPES) else "[...]", item) for key, item in value.items()]
    if isinstance(value, (list, tuple)) or type(value).__name__ == "deque":
        return [(f"[{index}]", item) for index, item in enumerate(value)]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(f".{field.name}", getattr(value, field.name, None)) for field in dataclasses.fields(value)]
    # Of any other object, only the tensors are compared. A logger or a clock would differ between runs.
    if callable(value) or isinstance(value, type(sys)):
        return []
    attributes = getattr(value, "__dict__", {})
    return [(f".{name}", item) for name, item in attributes.items() if _contains_tensor(item)]


def _contains_tensor(value: Any, depth: int = 3) -> bool:
    if isinstance(value, torch.Tensor):
        return True
    if depth == 0 or callable(value):
        return False
    if isinstance(value, (list, tuple)):
        return any(_contains_tensor(item, depth - 1) for item in value)
    items = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    return any(_contains_tensor(item, depth - 1) for item in items.values())
