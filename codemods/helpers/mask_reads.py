"""Reductions of what a mask selects. A compiler reduces the whole tensor, with a neutral value outside the mask."""

import torch

from trt_codemod.codemods.helpers.capture import _route
from trt_codemod.codemods.helpers.mask_writes import _mask_for


def _sum_masked(t: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """`t[mask].sum()`, without a shape that depends on the data, which TensorRT cannot have."""
    if not torch.jit.is_scripting():
        if _route() == "eager" or mask.dtype != torch.bool:
            return t[mask].sum()
    return torch.where(_mask_for(t, mask), t, torch.zeros_like(t)).sum()


def _mean_masked(t: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """`t[mask].mean()`, without a shape that depends on the data, which TensorRT cannot have."""
    if not torch.jit.is_scripting():
        if _route() == "eager" or mask.dtype != torch.bool:
            return t[mask].mean()
    mask = _mask_for(t, mask)
    weights = mask.float()  # at least float32, so that the sum of a half tensor cannot overflow
    values = torch.where(mask, t, torch.zeros_like(t)) * weights
    return (values.mean() / weights.type_as(values).mean()).type_as(t)


def _max_masked(t: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """`t[mask].max()`, without a shape that depends on the data, which TensorRT cannot have."""
    if not torch.jit.is_scripting():
        if _route() == "eager" or mask.dtype != torch.bool:
            return t[mask].max()
    return t.masked_fill(torch.logical_not(_mask_for(t, mask)), float("-inf")).max()


def _min_masked(t: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """`t[mask].min()`, without a shape that depends on the data, which TensorRT cannot have."""
    if not torch.jit.is_scripting():
        if _route() == "eager" or mask.dtype != torch.bool:
            return t[mask].min()
    return t.masked_fill(torch.logical_not(_mask_for(t, mask)), float("inf")).min()


def _broadcast(t: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """`t` in the shape that it has together with `other`, as `masked_select` takes its tensor and its mask."""
    if not torch.jit.is_scripting() and not torch.jit.is_tracing():
        return torch.broadcast_tensors(t, other)[0]
    return t.expand_as(t.float() + other.float())
