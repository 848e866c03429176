"""Tracks which tensors of a forward pass depend on the values or the sizes of the model's inputs."""

import enum
import re
from collections.abc import Iterable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from trt_codemod.verifier.diagnosis.worker.instrumentation.operator_trace import collect_tensors
from trt_codemod.verifier.model.export_wrapper import is_tracing


class Dependence(enum.Flag):
    NONE = 0
    SIZES = enum.auto()
    """The elements are computed from tensor sizes. Only a trace shows this, since its sizes are tensors."""
    VALUES = enum.auto()
    """The elements depend on the values of the inputs."""
    DATA_SHAPE = enum.auto()
    """The shape depends on the values of the inputs, as that of `nonzero` does."""


_SIZE_READERS = ("shape", "size", "numel", "nelement", "_shape_as_tensor", "__len__")
_SHAPE_ONLY_RECEIVER = re.compile(r"^(new_\w+|new|\w+_like)$")
_SHAPE_ONLY_ARGUMENT = ("to", "type_as", "expand_as", "view_as", "reshape_as")
_PRESERVES_RECEIVER_SHAPE = re.compile(r"^(index_(add|copy|fill|put|reduce)|(masked_)?scatter)")
_DATA_SHAPED = ("nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount", "nms")
_TAKES_SIZES = re.compile(
    r"^(arange|linspace|eye|view|reshape|expand|repeat|tile|narrow|topk|pad|interpolate|one_hot|split|tensor_split"
    r"|(new_)?(zeros|ones|empty|full))$"
)
_IN_PLACE = re.compile(r"[^_]_$|^__(setitem|i(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor))__$")
_OPAQUE_NODES = ("prim::CallFunction", "prim::CallMethod", "prim::TupleUnpack", "prim::ListUnpack")


def get_function_name(function: Any) -> str:
    """Return the name of a torch function, operator overload or tensor property."""
    name: str = getattr(getattr(function, "overloadpacket", function), "__name__", "")
    return getattr(function.__self__, "__name__", name) if name == "__get__" else name


class DependenceTracker(TorchFunctionMode):
    """Propagates `Dependence` through every torch call, and passes each call to `visit_call`."""

    def __init__(self) -> None:
        super().__init__()
        self._tensors: Any = WeakIdKeyDictionary()
        self._storages: Any = WeakIdKeyDictionary()
        """The dependence that in-place operators wrote, which applies to every view of the storage."""

    def mark_inputs(self, tensors: Iterable[torch.Tensor]) -> None:
        for tensor in tensors:
            self._tensors[tensor] = Dependence.VALUES

    def visit_call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        """Observe a call. Torch calls made here are not tracked."""

    def get_dependence(self, tensors: Iterable[torch.Tensor]) -> Dependence:
        dependence = Dependence.NONE
        for tensor in tensors:
            if tensor not in self._tensors:
                self._tensors[tensor] = Dependence.VALUES if _is_scripted_result(tensor) else Dependence.NONE
            dependence |= self._tensors[tensor]
            if tensor.layout == torch.strided:
                dependence |= self._storages.get(tensor.untyped_storage(), Dependence.NONE)
        return dependence

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = get_function_name(func), kwargs or {}
        operands = find_tensors((args, kwargs))
        # Before the call, which may rebind an operand in the trace.
        dependence = self._get_result_dependence(name, args, operands)
        result = func(*args, **kwargs)
        self.visit_call(name, args, kwargs, result)
        is_in_place = _IN_PLACE.search(name) or kwargs.get("inplace")
        for written in find_tensors(args[:1] if is_in_place else kwargs.get("out")):
            if written.layout == torch.strided:
                storage, elements = written.untyped_storage(), dependence & ~Dependence.DATA_SHAPE
                self._storages[storage] = self._storages.get(storage, Dependence.NONE) | elements
        for output in find_tensors(result):
            if not any(output is operand for operand in operands):
                is_scalar = output.dim() == 0
                self._tensors[output] = dependence & ~Dependence.DATA_SHAPE if is_scalar else dependence
        return result

    def _get_result_dependence(self, name: str, args: tuple[Any, ...], operands: list[torch.Tensor]) -> Dependence:
        shape = self.get_dependence(operands) & Dependence.DATA_SHAPE
        if name in _SIZE_READERS:
            return Dependence.VALUES if shape else Dependence.SIZES
        if _SHAPE_ONLY_RECEIVER.match(name):
            operands = operands[1:]
        elif name in _SHAPE_ONLY_ARGUMENT:
            operands, shape = operands[:1], shape if name.endswith("_as") else Dependence.NONE
        dependence = self.get_dependence(operands) | shape
        if _PRESERVES_RECEIVER_SHAPE.match(name):
            return dependence & ~Dependence.DATA_SHAPE | self.get_dependence(operands[:1])
        if Dependence.VALUES in self.get_dependence(_get_shape_operands(name, args, operands)):
            dependence |= Dependence.DATA_SHAPE
        return dependence | Dependence.VALUES if Dependence.DATA_SHAPE in dependence else dependence


def find_tensors(value: Any) -> list[torch.Tensor]:
    """Return the tensors in nested containers, including those in slices and traced shapes."""
    if isinstance(value, slice):
        return find_tensors([value.start, value.stop, value.step])
    if isinstance(value, (tuple, list, dict)):
        items = value.values() if isinstance(value, dict) else value
        return [tensor for item in items for tensor in find_tensors(item)]
    return collect_tensors(value)


def _get_shape_operands(name: str, args: tuple[Any, ...], operands: list[torch.Tensor]) -> list[torch.Tensor]:
    """Return the operands whose elements determine the shape of the result."""
    if name in _DATA_SHAPED or (name == "where" and len(args) == 1):
        return operands
    if name == "repeat_interleave":
        return operands[1:] or operands
    if name == "__getitem__":
        indices = args[1] if isinstance(args[1], tuple) else (args[1],)
        masks = [index for index in find_tensors(indices) if index.dtype == torch.bool]
        return masks + find_tensors([index for index in indices if isinstance(index, slice)])
    if _TAKES_SIZES.match(name):
        return [operand for operand in operands if operand.dim() == 0 and not operand.is_floating_point()]
    return []


def _is_scripted_result(tensor: torch.Tensor) -> bool:
    """Return whether a trace got `tensor` from scripted code, whose operators a function mode does not see."""
    if not is_tracing():
        return False
    try:
        return torch._C._get_value_trace(tensor).node().kind() in _OPAQUE_NODES  # type: ignore[attr-defined]
    except RuntimeError:  # The tensor is not in the trace, and cannot become a constant of it.
        return False
