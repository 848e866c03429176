"""Elementwise operators."""

from typing import Union

import torch

from trt_codemod.codemods.helpers.capture import _route


def _sign_bit(t: torch.Tensor) -> torch.Tensor:
    """Whether `t` is negative or a negative zero."""
    return (t < 0) | (t.reciprocal() < 0)


def _atan2(t: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """`torch.atan2`. Its exported forms divide by zero, and lose the quadrant on the axes."""
    if _route() in ("dynamo", "onnx") and t.is_floating_point() and other.is_floating_point():
        rise, run = t.abs(), other.abs()
        angle = torch.where(rise == run, (rise > 0).to(t.dtype), rise / run).atan()
        angle = torch.where(_sign_bit(other), torch.pi - angle, angle)
        return torch.where(_sign_bit(t), -angle, angle)
    return torch.atan2(t, other)


def _copysign(t: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """`torch.copysign`, for which TensorRT has no layer."""
    if _route() in ("dynamo", "onnx") and t.is_floating_point() and t.dtype == other.dtype:
        return torch.where(_sign_bit(other), -t.abs(), t.abs())
    return torch.copysign(t, other)


def _isfinite(t: torch.Tensor) -> torch.Tensor:
    """`torch.isfinite`. Torch-TensorRT lowers it to a product of masks, which does not build."""
    if _route() == "dynamo" and t.is_floating_point():
        return t.abs() < float("inf")
    return torch.isfinite(t)


def _isclose(
    t: torch.Tensor, other: torch.Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> torch.Tensor:
    """`torch.isclose`, which the older ONNX exporter lacks."""
    if _route() in ("dynamo", "onnx") and t.is_floating_point():
        error = (t - other).abs()
        close = (t == other) | ((error <= atol + rtol * other.abs()) & (error < float("inf")))
        return close | ((t != t) & (other != other)) if equal_nan else close
    return torch.isclose(t, other, rtol, atol, equal_nan)


def _expm1(t: torch.Tensor) -> torch.Tensor:
    """`torch.expm1`, which the older ONNX exporter lacks. Unlike `exp(t) - 1`, this form is accurate near zero."""
    if _route() == "onnx" and t.is_floating_point():
        return torch.tanh(t * 0.5) * (t.exp() + 1)
    return torch.expm1(t)


def _exp2(t: torch.Tensor) -> torch.Tensor:
    """`torch.exp2`, for which TensorRT has no layer."""
    if _route() in ("dynamo", "onnx") and t.is_floating_point():
        return torch.pow(2.0, t)
    return torch.exp2(t)


def _atanh(t: torch.Tensor) -> torch.Tensor:
    """`torch.atanh`, which the older ONNX exporter lacks."""
    if _route() == "onnx" and t.is_floating_point():
        series = t + t**3 / 3 + t**5 / 5  # near zero, the logarithm loses digits
        is_small = t.abs() < (0.003 if t.dtype == torch.float64 else 0.06)
        return torch.where(is_small, series, ((1 + t).log() - (1 - t).log()) * 0.5)
    return torch.atanh(t)


def _sinc(t: torch.Tensor) -> torch.Tensor:
    """`torch.sinc`, which the older ONNX exporter lacks."""
    if _route() == "onnx" and t.is_floating_point():
        angle = t.to(torch.promote_types(t.dtype, torch.float32)) * torch.pi
        is_small = angle.abs() < (1e-4 if t.dtype == torch.float64 else 0.03)
        return torch.where(is_small, 1 - angle * angle / 6, angle.sin() / angle).to(t.dtype)
    return torch.sinc(t)


def _frac(t: torch.Tensor) -> torch.Tensor:
    """`torch.frac`, which the older ONNX exporter lacks."""
    if _route() == "onnx":
        return t - torch.where(t < 0, t.ceil(), t.floor())
    return torch.frac(t)


def _round(t: torch.Tensor, decimals: int) -> torch.Tensor:
    """`torch.round` to a number of decimals, which Torch-TensorRT leaves to PyTorch."""
    if _route() == "dynamo" and t.is_floating_point() and t.dtype != torch.float64:
        scale = 10.0 ** abs(decimals)
        rounded = (t.float() * scale).round() / scale if decimals >= 0 else (t.float() / scale).round() * scale
        return rounded.to(t.dtype)
    return torch.round(t, decimals=decimals)


def _xlogy(t: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """`torch.xlogy`, which the older ONNX exporter lacks."""
    if _route() == "onnx" and other.is_floating_point():
        return (t * other.log()).masked_fill((t == 0) & (other == other), 0.0)
    return torch.xlogy(t, other)


def _hypot(t: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """`torch.hypot`, for which TensorRT has no layer. The ratio keeps the squares from overflowing."""
    if _route() in ("dynamo", "onnx"):
        long, short = torch.maximum(t.abs(), other.abs()), torch.minimum(t.abs(), other.abs())
        ratio = (short / long).masked_fill(short == long, 1.0)
        is_infinite = (t.abs() == float("inf")) | (other.abs() == float("inf"))  # even if the other operand is NaN
        return torch.where(is_infinite, torch.full_like(long, float("inf")), long * (1 + ratio * ratio).sqrt())
    return torch.hypot(t, other)


def _logaddexp(t: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """`torch.logaddexp`, for which TensorRT has no layer."""
    if _route() in ("dynamo", "onnx") and t.is_floating_point():
        gap = (t - other).abs().masked_fill(t == other, 0.0)
        return torch.maximum(t, other) + (-gap).exp().log1p()
    return torch.logaddexp(t, other)


def _fmin(t: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """`torch.fmin`, for which TensorRT has no layer."""
    if _route() in ("dynamo", "onnx") and t.is_floating_point():
        return torch.where((t <= other) | (other != other), t, other)
    return torch.fmin(t, other)


def _fmax(t: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """`torch.fmax`, for which TensorRT has no layer."""
    if _route() in ("dynamo", "onnx") and t.is_floating_point():
        return torch.where((t >= other) | (other != other), t, other)
    return torch.fmax(t, other)


def _addcdiv(
    t: torch.Tensor, tensor1: torch.Tensor, tensor2: torch.Tensor, value: Union[int, float] = 1
) -> torch.Tensor:
    """`torch.addcdiv`, which the older ONNX exporter lacks."""
    if _route() == "onnx":
        dtype = (t + tensor1 / tensor2).dtype
        return (t + tensor1.to(torch.promote_types(dtype, torch.float32)) * value / tensor2).to(dtype)
    return torch.addcdiv(t, tensor1, tensor2, value=value)


def _glu(t: torch.Tensor, dim: int = -1) -> torch.Tensor:
    """`glu`, which Torch-TensorRT leaves to PyTorch."""
    if _route() == "dynamo":
        half = t.size(dim) // 2
        return t.narrow(dim, 0, half) * t.narrow(dim, half, half).sigmoid()
    return torch.nn.functional.glu(t, dim)
