"""Dispatch modes that simulate an engine's rounding errors in eager PyTorch, on any device."""

import functools
import math
import random
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_FACTOR_INDICES = {
    r"^b?addb?m[mv]$": range(1, 3),
    r"^b?m[mv]$|convolution|^(linear|matmul|dot|_grouped_mm|_cdist_forward)$": range(2),
    r"scaled_dot_product|_trilinear": range(3),
    r"multi_head_attention|transformer_encoder|rnn": range(32),
}
"""By pattern of operator names, the arguments that a product rounds. A bias is added at full precision."""

_LINEAR_OPERATORS = re.compile(r"^_fft_|^cumsum$|avg_pool|^_?upsample_(bi|tri|linear)")
"""Converters and fixes may compute these as matrix products."""
_FUSED_KERNELS = re.compile(r"scaled_dot_product|cudnn|_grouped_mm")
"""These were selected for half-precision arguments. With float32 ones, cuDNN's attention returns NaN."""
_MAX_OFFSET = 4
"""In standard deviations. The part of the mean beyond this adds no noise to a linear operator."""

_MAX_VALUE = 1e38
_LARGE_TENSOR = 2**16
"""Above this element count, two reductions cost less than the three temporaries of a `where`."""

_TF32_DROPPED_BITS = 13
_DROPPED_BITS = {torch.float16: 13, torch.bfloat16: 16}
"""The number of float32 mantissa bits that each format lacks."""


class TensorCoreRounding(TorchDispatchMode):
    """Rounds the factors of float32 products to TF32, to nearest or toward zero."""

    def __init__(self, truncating: bool = False) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._increment = 0 if truncating else 1 << (_TF32_DROPPED_BITS - 1)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*_map_factors(func, args, self._round_to_tf32), **(kwargs or {}))

    def _round_to_tf32(self, factor: torch.Tensor) -> torch.Tensor:
        return _replace_bits(factor, (factor.view(torch.int32) + self._increment) & -(1 << _TF32_DROPPED_BITS))


class RandomRounding(TorchDispatchMode):
    """Draws new rounding errors for the factors of products and for every half-precision result.

    An error is a hash of the value and `seed`. So equal values stay equal, as in real arithmetic, and PyTorch's random
    number generators keep their state. An odd `seed` also computes GELU, and sigmoid in half precision,
    through tanh, as compilers do. `gain` multiplies every error, and may be negative.
    """

    def __init__(self, seed: int, gain: int = 1) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._multipliers = random.Random(seed)
        self._multiplier = 1
        self._gain = gain
        self._approximates = seed % 2 == 1

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self._multiplier = self._multipliers.randrange(-(2**31), 2**31) | 1
        if self._approximates and func.overloadpacket is torch.ops.aten.gelu:
            kwargs = kwargs | {"approximate": "tanh"}
        if (dtype := _get_half_dtype(func, args, kwargs)) is None:
            if _LINEAR_OPERATORS.search(func.overloadpacket.__name__):
                result = func(_map_float32(self._perturb_without_offset, args[0]), *args[1:], **kwargs)
                # The error of the matrix's coefficients is proportional to the result, and does not average out.
                return _map_float32(self._perturb_without_offset, result)
            return func(
                *_map_factors(func, args, lambda x: self._perturb_inexact_values(x, _TF32_DROPPED_BITS)), **kwargs
            )
        dropped_bits = _DROPPED_BITS[dtype]

        def upcast_tensor(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.float() if tensor.dtype == dtype else tensor

        def downcast_tensor(tensor: torch.Tensor) -> torch.Tensor:
            return (
                self._perturb_inexact_values(tensor, dropped_bits).to(dtype)
                if tensor.dtype == torch.float32
                else tensor
            )

        if _FUSED_KERNELS.search(func.overloadpacket.__name__):
            # An error of half a unit would round back to the same value.
            factors = _map_factors(
                func, _map_tensors(upcast_tensor, args), lambda x: self._perturb_fractions(x, dropped_bits, 2)
            )
            return func(*_map_tensors(lambda x: x.to(dtype) if x.is_floating_point() else x, factors), **kwargs)
        if self._approximates and func.overloadpacket is torch.ops.aten.sigmoid:
            return downcast_tensor((args[0].float() / 2).tanh()) / 2 + 0.5
        float_kwargs = {name: _map_tensors(upcast_tensor, value) for name, value in kwargs.items()}
        # A compiler folds scales into weights and splits fused kernels, which rounds half-precision factors again.
        gain = _get_accumulation_gain(func, args)
        float_args = _map_factors(
            func, _map_tensors(upcast_tensor, args), lambda x: self._perturb_fractions(x, dropped_bits, gain)
        )
        try:
            return _map_tensors(downcast_tensor, func(*float_args, **float_kwargs))
        except RuntimeError:  # Some calls accept only half precision, such as `_softmax` with `half_to_float`.
            return func(*args, **kwargs)

    def _perturb_inexact_values(self, tensor: torch.Tensor, dropped_bits: int) -> torch.Tensor:
        """Values that the format represents exactly have the key 0, and stay unchanged."""
        return self._perturb_tensor(tensor, tensor.view(torch.int32) & ((1 << dropped_bits) - 1), dropped_bits)

    def _perturb_without_offset(self, tensor: torch.Tensor) -> torch.Tensor:
        deviation, mean = torch.std_mean(tensor, correction=0)
        offset = (mean - mean.clamp(-_MAX_OFFSET * deviation, _MAX_OFFSET * deviation)).nan_to_num(0, 0, 0)
        is_exact = tensor.view(torch.int32) & ((1 << _TF32_DROPPED_BITS) - 1) == 0
        return tensor.where(is_exact, self._perturb_inexact_values(tensor - offset, _TF32_DROPPED_BITS) + offset)

    def _perturb_fractions(self, tensor: torch.Tensor, dropped_bits: int, gain: int) -> torch.Tensor:
        keys = (tensor.view(torch.int32) >> dropped_bits) * (tensor.frac() != 0)
        return self._perturb_tensor(tensor, keys, dropped_bits, gain)

    def _perturb_tensor(
        self, tensor: torch.Tensor, keys: torch.Tensor, dropped_bits: int, gain: int = 1
    ) -> torch.Tensor:
        """Add a uniform error of up to half a unit in the last place, by multiply-shift hashing. Overwrites `keys`."""
        errors = keys.mul_(self._multiplier).bitwise_right_shift_(32 - dropped_bits)
        return _replace_bits(tensor, torch.add(tensor.view(torch.int32), errors, alpha=self._gain * gain, out=errors))


def _get_accumulation_gain(func: Any, args: Any) -> int:
    """Return the factor by which a float16 convolution with a large kernel exceeds the error of its operands.

    An engine's error there grows with the square root of the kernel's area, as that of a float16 accumulator does.
    """
    if func.overloadpacket is not torch.ops.aten.convolution or args[1].dtype != torch.float16:
        return 1
    return max(1, math.isqrt(args[1].shape[2:].numel()) // 2)


def _replace_bits(tensor: torch.Tensor, bits: torch.Tensor) -> torch.Tensor:
    """Return `bits` as float32, except where `tensor` is NaN or so large that a carry could overflow."""
    if tensor.numel() > _LARGE_TENSOR and -_MAX_VALUE < float(tensor.amin()) <= float(tensor.amax()) < _MAX_VALUE:
        return bits.view(torch.float32)
    return torch.where(tensor.abs() < _MAX_VALUE, bits.view(torch.float32), tensor)


def _map_factors(func: Any, args: Any, transform: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """Apply `transform` to the float32 factors in `args`, if `func` is a product."""
    if not (indices := _get_factor_indices(func.overloadpacket.__name__)):
        return args
    return [_map_float32(transform, value) if index in indices else value for index, value in enumerate(args)]


def _map_float32(transform: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    """Apply `transform` to the dense float32 tensors in `value`, and to the parts of complex64 ones."""

    def transform_float32(tensor: torch.Tensor) -> torch.Tensor:
        if not _is_dense(tensor) or tensor.is_conj():
            return tensor
        if tensor.dtype == torch.complex64:
            return torch.view_as_complex(transform(torch.view_as_real(tensor)).contiguous())
        return transform(tensor) if tensor.dtype == torch.float32 else tensor

    return _map_tensors(transform_float32, value)


@functools.cache
def _get_factor_indices(name: str) -> range:
    return next((indices for pattern, indices in _FACTOR_INDICES.items() if re.search(pattern, name)), range(0))


def _map_tensors(transform: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    """`pytree.tree_map_only` costs more than most operators do."""
    if isinstance(value, (list, tuple)):
        return type(value)([_map_tensors(transform, item) for item in value])
    return transform(value) if isinstance(value, torch.Tensor) else value


def _is_dense(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def _get_half_dtype(func: Any, args: Any, kwargs: Any) -> torch.dtype | None:
    """Return the half-precision dtype of a functional ATen call that can be computed in float32 instead."""
    if func.namespace != "aten" or func.is_view or func._schema.is_mutable:
        return None
    arguments = (*args, *kwargs.values())
    values = [item for value in arguments for item in (value if isinstance(value, (list, tuple)) else (value,))]
    tensors = [value for value in values if isinstance(value, torch.Tensor)]
    dtypes = {tensor.dtype for tensor in tensors if tensor.is_floating_point() or tensor.is_complex()}
    if len(dtypes) != 1 or any(isinstance(value, torch.dtype) for value in values) or not all(map(_is_dense, tensors)):
        return None
    (dtype,) = dtypes
    return dtype if dtype in _DROPPED_BITS else None
