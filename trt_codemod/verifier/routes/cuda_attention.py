"""Lowers attention without a GPU to the operators that a CUDA run gives Torch-TensorRT.

PyTorch selects an attention kernel by device. Torch-TensorRT has converters and graph passes for the CUDA kernels and
none for the CPU kernel, so a graph that is lowered on the CPU would show a false fallback and hide their defects.
"""

import functools
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.nn.functional import scaled_dot_product_attention

from trt_codemod.verifier.model.precision import HALF_DTYPES

ATTENTION = torch.ops.aten.scaled_dot_product_attention.default

_MAX_FLASH_HEAD_SIZE = 256
_ALIGNMENT_BYTES = 16


def replace_attention_dispatch(decompositions: dict[Any, Any]) -> dict[Any, Any]:
    """Put `lower_attention` in place of PyTorch's choice of a kernel by device.

    Torch-TensorRT 2.14 has no entry and converts the operator whole, and `decompose_attention=True` adds the frontend's
    own entry. Neither depends on the device, so both stay.
    """
    entry = decompositions.get(ATTENTION)
    if entry is None or getattr(entry, "__module__", "").startswith("torch_tensorrt"):
        return decompositions
    return {**decompositions, ATTENTION: lower_attention}


def lower_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """A decomposition of `ATTENTION` in PyTorch's default order of CUDA kernels: flash, memory-efficient, math."""
    aten, operands = torch.ops.aten, (query, key, value)
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, torch.scalar_tensor(0.0, dtype=query.dtype), float("-inf"))
    is_fusable = all(x.dim() == 4 and statically_known_true(x.stride(3) == 1) for x in operands)
    is_fusable = is_fusable and _has_equal_sizes(operands, 0)
    if is_fusable and attn_mask is None and _supports_flash_attention(operands, is_causal, enable_gqa):
        output = aten._scaled_dot_product_flash_attention(*operands, dropout_p, is_causal, scale=scale)[0]
    elif is_fusable and _supports_efficient_attention(operands):
        bias = None if attn_mask is None else attn_mask.expand(*query.shape[:3], key.size(2))
        output = aten._scaled_dot_product_efficient_attention(
            *operands, bias, False, dropout_p, is_causal, scale=scale
        )[0]
    else:
        return aten._scaled_dot_product_attention_math(
            *operands, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
        )[0]
    # Later views were captured for the CPU kernel's output, which has the memory layout of the query.
    order = [*sorted(range(3), key=query.stride, reverse=True), 3]
    return output.permute(order).contiguous().permute([order.index(dim) for dim in range(4)])


def _has_equal_sizes(tensors: tuple[torch.Tensor, ...], dim: int) -> bool:
    return all(statically_known_true(tensor.size(dim) == tensors[0].size(dim)) for tensor in tensors)


def _supports_flash_attention(operands: tuple[torch.Tensor, ...], is_causal: bool, enable_gqa: bool) -> bool:
    query = operands[0]
    return (
        query.dtype in HALF_DTYPES
        and _has_equal_sizes(operands, 3)
        and statically_known_true(query.size(3) <= _MAX_FLASH_HEAD_SIZE)
        and (enable_gqa or _has_equal_sizes(operands, 1))
        and (not is_causal or _has_equal_sizes(operands, 2))
    )


def _supports_efficient_attention(operands: tuple[torch.Tensor, ...]) -> bool:
    is_aligned = all(statically_known_true(x.size(3) * x.itemsize % _ALIGNMENT_BYTES == 0) for x in operands)
    return operands[0].dtype in (torch.float32, *HALF_DTYPES) and is_aligned and _has_equal_sizes(operands, 1)


@functools.cache
def register_cpu_kernels() -> Any:
    """Make both CUDA operators run on the CPU, so that a lowered graph can be compared with the original.

    Only their first output holds values. The cache keeps the returned registration alive.
    """
    library = torch.library.Library("aten", "IMPL")
    library.impl("_scaled_dot_product_efficient_attention", _run_efficient_attention, "CPU")
    library.impl("_scaled_dot_product_flash_attention", _run_flash_attention, "CPU")
    return library


def _run_efficient_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_bias: torch.Tensor | None,
    compute_log_sumexp: bool,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    output = scaled_dot_product_attention(query, key, value, attn_bias, dropout_p, is_causal, scale=scale)
    return output.transpose(1, 2).contiguous().transpose(1, 2), *[torch.empty(0)] * 3


def _run_flash_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    output = scaled_dot_product_attention(query, key, value, None, dropout_p, is_causal, scale=scale, enable_gqa=True)
    unused = [torch.empty(0)] * 3
    return output, *unused, query.size(2), key.size(2), *unused
