"""Complex tensors as pairs of real ones."""

from typing import Any

import torch

from trt_codemod.codemods.helpers.capture import _route
from trt_codemod.codemods.helpers.operators.elementwise import _atan2, _hypot


def _splits_complex(*sizes: Any) -> bool:
    """Whether this export can take pairs of real tensors, and Fourier transforms of these sizes as matrices."""
    if getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", bool)():  # strict export allows no new class
        return False
    return all((getattr(getattr(size, "node", None), "hint", size) or 0) <= 4096 for size in sizes)


def _complex_pair(re: torch.Tensor, im: torch.Tensor) -> Any:
    """Stands for a complex tensor during an export, as TensorRT has only real ones."""

    def parts(z: Any) -> Any:
        return (z.real, z.imag) if isinstance(z, complex) or getattr(z, "is_complex", bool)() else (z, None)

    def total(a: Any, b: Any) -> Any:
        return _complex_pair(re + a, im + (torch.zeros_like(re + a) if b is None else b))

    def product(a: Any, b: Any) -> Any:
        b = 0.0 if b is None else b  # it decides the sign of a zero, and so whether an angle is pi or -pi
        return _complex_pair(re * a - im * b, re * b + im * a)

    def quotient(a: Any, b: Any) -> Any:
        if b is None:
            return _complex_pair(re / a, im / a)
        length = _hypot(a, b) if torch.is_tensor(a) else abs(complex(a, b))
        return product(a / length, -b / length) / length

    def method(self: Any, name: str) -> Any:
        if name in ("shape", "size", "dim", "ndim", "device"):
            return getattr(re, name)
        if name in moves:
            return lambda *args, **kwargs: _complex_pair(*(getattr(t, name)(*args, **kwargs) for t in (re, im)))
        return getattr(torch.complex(re, im), name)

    def function(cls: Any, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        position = next((index for index, arg in enumerate(args) if isinstance(arg, cls)), len(args))
        name, others = func.__name__, [*args[:position], *args[position + 1 :]]
        if name in ("real", "imag"):
            return re if name == "real" else im
        if name in moves and isinstance(args[0], cls):
            return method(None, name)(*others, **(kwargs or {}))
        if name in members and name not in symbols and position < len(args) and not kwargs:
            return members[name](None, *others)
        whole = torch.complex(re, im)
        args, kwargs = torch.fx.node.map_aggregate((args, kwargs or {}), lambda z: whole if isinstance(z, cls) else z)
        return func(*args, **kwargs)

    symbols = ("__getitem__", "__matmul__", "__neg__", "__pow__", "__rsub__", "__rtruediv__", "__sub__", "__truediv__")
    moves = {
        "clone",
        "contiguous",
        "flatten",
        "narrow",
        "permute",
        "reshape",
        "select",
        "squeeze",
        "transpose",
        "unsqueeze",
    }
    members: Any = {
        "abs": lambda self: _hypot(re, im),
        "angle": lambda self: _atan2(im, re).contiguous(),
        "conj": lambda self: _complex_pair(re, -im),
        "view_as_real": lambda self: torch.stack([re, im], -1),
        "is_complex": lambda self: True,
        "add": lambda self, z: total(*parts(z)),
        "mul": lambda self, z: product(*parts(z)),
        "__sub__": lambda self, z: self + z * -1,
        "__rsub__": lambda self, z: self * -1 + z,
        "__truediv__": lambda self, z: quotient(*parts(z)),
        "__getitem__": lambda self, index: _complex_pair(re[index], im[index]),
    }
    members.update({f"__{name}__": members[name.lstrip("r")] for name in ("abs", "add", "radd", "mul", "rmul")})
    for name in symbols:  # Python does not look these up through `__getattr__`
        members.setdefault(name, lambda self, *args, name=name: getattr(torch.complex(re, im), name)(*args))
    members.update(real=re, imag=im, __getattr__=method, __torch_function__=classmethod(function))
    return type("ComplexPair", (), members)()


def _complex(real: torch.Tensor, imag: torch.Tensor) -> torch.Tensor:
    """`torch.complex`. An export gets a pair of real tensors, as TensorRT has no complex dtype."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _splits_complex():
            return _complex_pair(real * torch.ones_like(imag), imag * torch.ones_like(real))
    return torch.complex(real, imag)


def _polar(t: torch.Tensor, angle: torch.Tensor) -> torch.Tensor:
    """`torch.polar`. An export gets a pair of real tensors, as TensorRT has no complex dtype."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _splits_complex():
            return _complex_pair(t * angle.cos(), t * angle.sin())
    return torch.polar(t, angle)
