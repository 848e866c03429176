"""Reads, saves and restores the state of a module: weights, buffers and attributes."""

import contextlib
import copy
import zlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from trt_codemod.verifier.model.pytree import Leaves, copy_leaves, walk_leaves

MODULE_INTERNALS = frozenset(vars(torch.nn.Module()))
_MAX_COPIED_ELEMENTS = 1 << 14
_CONTAINERS = ("list", "dict", "set", "deque", "OrderedDict", "defaultdict")


def _get_mutable_members(module: torch.nn.Module) -> dict[str, Any]:
    """Return the buffers and attributes, which a forward pass may change."""
    attributes = {} if isinstance(module, torch.jit.ScriptModule) else vars(module)
    return {k: v for k, v in attributes.items() if k not in MODULE_INTERNALS} | dict(module._buffers.items())


def _walk_state(model: torch.nn.Module) -> Iterator[tuple[str, Any]]:
    for prefix, module in model.named_modules(prefix="self"):
        for name, value in _get_mutable_members(module).items():
            yield from walk_leaves(value, f"{prefix}.{name}")


def get_named_tensors(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    tensors = {label: value for label, value in _walk_state(model) if isinstance(value, torch.Tensor)}
    return tensors | dict(model.named_parameters(prefix="self"))


def capture_state(model: torch.nn.Module, *, weights: bool = False) -> Leaves:
    """Return the state for an exact comparison. A large tensor is stored as a checksum."""
    members = [*_walk_state(model), *(model.named_parameters(prefix="self") if weights else ())]
    return [(label, _capture_value(value)) for label, value in members]


def _capture_value(value: Any) -> Any:
    if not isinstance(value, torch.Tensor) or value.numel() <= _MAX_COPIED_ELEMENTS:
        return copy_leaves(value, "")[0][1]
    return f"{value.dtype} {list(value.shape)} with checksum {compute_checksum(value):08x}"


def compute_checksum(tensor: torch.Tensor) -> int:
    dense = tensor.detach().dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    flat = dense.resolve_conj().reshape(-1).to("cpu", memory_format=torch.contiguous_format, copy=True)
    return zlib.crc32(flat.view(torch.uint8).numpy().data) if flat.numel() else 0


class Snapshot:
    """Restores a model to an earlier state, also on leaving a `with` block.

    Tensors are restored in place, since a traced copy shares them.
    """

    def __init__(self, model: torch.nn.Module) -> None:
        self._modules = [(m, _copy_containers(_get_mutable_members(m))) for m in model.modules()]
        self._tensors = [(x, x.detach().clone()) for x in get_named_tensors(model).values()]
        self._registries = [(x, x.copy()) for module in model.modules() for x in _get_registries(module)]

    def __enter__(self) -> None:
        """The state was saved by the constructor."""

    def __exit__(self, *_: object) -> None:
        self.restore_state()

    def restore_state(self) -> None:
        # A model may install hooks or wrap a layer once, and record that in an attribute. Resetting only the attribute
        # would repeat the initialisation, and with its record elsewhere, resetting the hooks would lose it.
        written = [(x, value) for x, value in self._tensors if _is_written(x, value)]
        if written or any(_has_changed_attribute(module, saved) for module, saved in self._modules):
            for registry, entries in self._registries:
                registry.clear()
                registry.update(entries)
        for module, saved in self._modules:
            for name in _get_mutable_members(module).keys() - saved.keys():
                delattr(module, name)
            for name, value in _copy_containers(saved).items():
                (module._buffers if name in module._buffers else vars(module))[name] = value
        for tensor, value in written:
            tensor.detach().copy_(value)


def _is_written(tensor: torch.Tensor, saved: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and tensor.shape == saved.shape and not torch.equal(tensor, saved)


def _get_registries(module: torch.nn.Module) -> list[dict[Any, Any]]:
    """Return the dictionaries of its hooks, submodules and parameters."""
    names = MODULE_INTERNALS - {"_buffers"}
    return [value for name, value in vars(module).items() if name in names and isinstance(value, dict)]


def _has_changed_attribute(module: torch.nn.Module, saved: dict[str, Any]) -> bool:
    def get_identities(values: dict[str, Any]) -> dict[str, object]:
        return {name: len(x) if type(x).__name__ in _CONTAINERS else id(x) for name, x in values.items()}

    return get_identities(_get_mutable_members(module)) != get_identities(saved)


def _copy_containers(values: dict[str, Any]) -> dict[str, Any]:
    return {name: copy.copy(x) if type(x).__name__ in _CONTAINERS else x for name, x in values.items()}


class AttributeCopyMode(TorchFunctionMode):
    """Without a GPU, makes `.to(x)` copy a plain tensor attribute, as it does with one.

    `model.cuda()` leaves such an attribute on the CPU, so a model that moves it and then writes to it writes to a copy.
    Export accepts that, and rejects a write to the attribute itself.
    """

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self._attributes = [x for module in model.modules() for x in vars(module).values() if torch.is_tensor(x)]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in (torch.Tensor.to, torch.Tensor.type_as) and any(args[0] is x for x in self._attributes):
            targets = (*args[1:], *(kwargs or {}).values())
            if any(isinstance(target, (torch.Tensor, torch.device)) for target in targets):
                return result.clone()
        return result


def find_near_zero_parameters(model: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    """Return the parameters at or near zero, which mask errors in what they multiply or index. Biases do not."""
    return {
        name: parameter
        for name, parameter in model.named_parameters()
        if parameter.is_floating_point()
        and parameter.numel()
        and not (parameter.dim() == 1 and name.endswith(("bias", "beta")))
        and float(parameter.abs().max()) < 2e-5
    }


@contextlib.contextmanager
def randomise_parameters(parameters: dict[str, torch.nn.Parameter]) -> Iterator[None]:
    generator = torch.Generator().manual_seed(0)
    saved = [parameter.clone() for parameter in parameters.values()]
    for parameter in parameters.values():
        parameter.copy_(torch.randn(parameter.shape, generator=generator) * 0.1)
    try:
        yield
    finally:
        for parameter, value in zip(parameters.values(), saved, strict=True):
            parameter.copy_(value)
