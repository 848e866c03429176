"""Arithmetic that leaves half precision for float32 while a model is captured. Eager results are bitwise unchanged."""

import torch

from trt_codemod.codemods.helpers.capture import _route


# Autocast already runs these operators in float32, and later code relies on the dtype that it gives them.
def _in_half(t: torch.Tensor) -> bool:
    """Whether `t` is float16 in a model that is being captured for TensorRT."""
    if not torch.jit.is_scripting():
        if _route() in ("trace", "dynamo", "onnx") and isinstance(t, torch.Tensor):
            return t.dtype == torch.float16 and not torch.is_autocast_enabled()
    return False


def _widened(t: torch.Tensor) -> torch.Tensor:
    """`t` as float32 where an engine would compute in half."""
    return t.float() if _in_half(t) else t


def _narrowed(t: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """`t` back in half, where an engine has `like` in half."""
    return t.half() if _in_half(like) else t


# A product of operands that are cast to float32 would prevent TensorRT's attention fusion. This form does not.
def _logits(query: torch.Tensor, key: torch.Tensor) -> torch.Tensor:
    """`query @ key`, as float32 and with 256 times the range where an engine would compute in half."""
    return ((query / 256) @ key).float() * 256 if _in_half(query) else query @ key


def _einsum_logits(equation: str, query: torch.Tensor, key: torch.Tensor) -> torch.Tensor:
    """`torch.einsum`, as float32 and with 256 times the range where an engine would compute in half."""
    if _in_half(query):
        return torch.einsum(equation, query / 256, key).float() * 256
    return torch.einsum(equation, query, key)


def _times(t: torch.Tensor, factor: float) -> torch.Tensor:
    """`t * factor`, for a factor that an engine in half would turn into infinity."""
    return (t.float() * factor).half() if _in_half(t) else t * factor


def _in_range(number: float, like: torch.Tensor) -> float:
    """`number`, or the nearest that is neither infinite nor zero where an engine has `like` in half."""
    if _in_half(like) and isinstance(number, float) and 0 < abs(number) < float("inf"):
        size = min(max(abs(number), 2.0**-24), 65504.0)
        return size if number > 0 else -size
    return number


def _normalize(t: torch.Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> torch.Tensor:
    """`F.normalize`, in float32 where an engine would sum the squares in half."""
    return _narrowed(torch.nn.functional.normalize(_widened(t), p, dim, eps), t)


def _cosine_similarity(x1: torch.Tensor, x2: torch.Tensor, dim: int = 1, eps: float = 1e-8) -> torch.Tensor:
    """`F.cosine_similarity`, in float32 where an engine would sum the squares in half."""
    if _in_half(x1) and _in_half(x2):
        return torch.nn.functional.cosine_similarity(x1.float(), x2.float(), dim, eps).half()
    return torch.nn.functional.cosine_similarity(x1, x2, dim, eps)


def _product_in_half(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """`left @ right`, with both in half where an engine has one of them in half."""
    return _narrowed(left, right) @ _narrowed(right, left)


def _call_in_half(layer, t):  # type: ignore[no-untyped-def]
    """Call a layer, with `t` in half where an engine has the layer's weights in half."""
    if _route() != "eager" and isinstance(layer, torch.nn.Module) and getattr(t, "dtype", None) == torch.float32:
        t = _narrowed(t, next(layer.parameters(), t))
    return layer(t)
