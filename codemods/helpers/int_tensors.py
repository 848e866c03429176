"""Arithmetic on tensors of ints."""

from typing import Optional, Union

import torch

from trt_codemod.codemods.helpers.capture import _route


# TorchScript has no `get_default_dtype`, and does not need the conversion. Under `torch.fx` the dtype test is a proxy.
def _promoted(t: torch.Tensor) -> torch.Tensor:
    """`t` as a float. Torch-TensorRT would instead round the number next to it."""
    if not torch.jit.is_scripting() and t.is_floating_point() is False:
        return t.to(torch.get_default_dtype())
    return t


def _promote_for(t: torch.Tensor, number: Union[int, float, complex]) -> torch.Tensor:
    """`t` as a float, unless `number` is an int or a tensor despite its annotation."""
    if not torch.jit.is_scripting():
        if not isinstance(number, (int, torch.Tensor)):
            return _promoted(t)
    return t


# Without `dtype`, the ONNX exporter of torch 1.13 makes a scripted `full_like` a float.
def _clamp(t: torch.Tensor, low: Optional[int], high: Optional[int]) -> torch.Tensor:
    """`clamp` for ints, which the TorchScript frontend rejects or turns into floats."""
    if not torch.jit.is_scripting():
        if _route() != "trace" or any(isinstance(n, float) or getattr(n, "ndim", 0) for n in (low, high)):
            return t.clamp(low, high)
    if low is not None:
        t = torch.max(t, torch.full_like(t, low, dtype=t.dtype))
    if high is not None:
        t = torch.min(t, torch.full_like(t, high, dtype=t.dtype))
    return t


# A plain comparison with `size` would fix a dynamic one. Each round is a reduction, because TensorRT's build time
# doubles with each round of elementwise steps.
def _cumsum(t: torch.Tensor, dim: int) -> torch.Tensor:
    """`cumsum` by sums over ever wider windows. Compiled by dynamo, it adds ints as float32."""
    if not torch.jit.is_scripting():
        if _route() == "dynamo" and t.dim() > 0 and t.dtype in (torch.int32, torch.int64):
            total, size = t.long().transpose(dim, -1), t.size(dim)
            for step in [16**power for power in range(7)]:
                earlier = torch.arange(size, device=t.device)[:, None] - torch.arange(16, device=t.device) * step
                window = total.index_select(t.dim() - 1, earlier.clamp(min=0).reshape(-1)).reshape([*total.shape, 16])
                total = (window * (earlier >= 0).long()).sum(t.dim())
                if torch.fx.experimental.symbolic_shapes.statically_known_true(size <= 16 * step):
                    break
            return total.transpose(dim, -1).contiguous()
    return t.cumsum(dim)


# The product only gives the promoted dtype, and the compiler removes it. A strict export stops at `result_type`.
def _modulo(t: torch.Tensor, divisor: int) -> torch.Tensor:
    """`t % divisor` for an int. Compiled by dynamo, it overflows on large ints."""
    if _route() == "dynamo" and not (t * divisor).is_floating_point():
        return t - torch.div(t, divisor, rounding_mode="floor") * divisor
    return t % divisor


def _fmod(t: torch.Tensor, divisor: int) -> torch.Tensor:
    """`fmod` by an int. Compiled by dynamo, it overflows on large ints."""
    if _route() == "dynamo" and not (t * divisor).is_floating_point():
        rest = _modulo(t, abs(divisor))
        return rest - ((t < 0) & (rest != 0)).type_as(rest) * abs(divisor)
    return t.fmod(divisor)


# Only TorchScript enforces the type of `divisor`, so these two pass a tensor to the helpers above.
def _modulo_tensor(t: torch.Tensor, divisor: torch.Tensor) -> torch.Tensor:
    """`t % divisor` for a tensor. Compiled by dynamo, it overflows on large ints."""
    return t % divisor if torch.jit.is_scripting() else _modulo(t, divisor)  # type: ignore[arg-type]


def _fmod_tensor(t: torch.Tensor, divisor: torch.Tensor) -> torch.Tensor:
    """`fmod` by a tensor. Compiled by dynamo, it overflows on large ints."""
    return t.fmod(divisor) if torch.jit.is_scripting() else _fmod(t, divisor)  # type: ignore[arg-type]


# On large ints, dynamo's `%` overflows and ONNX's floored division goes through floats.
def _byte(t: torch.Tensor) -> torch.Tensor:
    """`t` as uint8. TensorRT cannot compute with that, so compilers get the same values as int32."""
    if _route() == "eager":
        return t.to(torch.uint8)
    t = t.to(torch.int32)
    return t - torch.div(t, 256, rounding_mode="floor") * 256 if _route() == "dynamo" else t % 256
