"""Operators that only move elements."""

from typing import List

import torch

from trt_codemod.codemods.helpers.capture import _route


def _roll(t: torch.Tensor, shifts: int) -> torch.Tensor:
    """`torch.roll` of the flattened tensor. The older ONNX exporter needs an axis."""
    if _route() == "onnx":
        return t.reshape(-1).roll(shifts, 0).reshape(t.shape)
    return torch.roll(t, shifts)


def _atleast_1d(t: torch.Tensor) -> torch.Tensor:
    """`torch.atleast_1d`. The ONNX exporters use a sequence, which TensorRT lacks."""
    if _route() == "onnx":
        return t if t.dim() > 0 else t.reshape(1)
    return torch.atleast_1d(t)


def _hstack(tensors: List[torch.Tensor]) -> torch.Tensor:
    """`torch.hstack`. The ONNX exporters use a sequence, which TensorRT lacks."""
    if _route() == "onnx":
        return torch.cat([t if t.dim() > 0 else t.reshape(1) for t in tensors], 1 if tensors[0].dim() > 1 else 0)
    return torch.hstack(tensors)


def _vstack(tensors: List[torch.Tensor]) -> torch.Tensor:
    """`torch.vstack`. The ONNX exporters use a sequence, which TensorRT lacks."""
    if _route() == "onnx":
        return torch.cat([t if t.dim() > 1 else t.reshape(1, -1) for t in tensors])
    return torch.vstack(tensors)


def _spread_diagonal(t: torch.Tensor, offset: int) -> torch.Tensor:
    """Matrices with the last axis of `t` on a diagonal, and zeros elsewhere."""
    t = torch.constant_pad_nd(t, [max(offset, 0), max(-offset, 0)]).unsqueeze(-2)
    position = torch.arange(t.size(-1), device=t.device)
    return torch.where(position.unsqueeze(1) + offset == position, t, torch.zeros_like(t)).contiguous()


def _diag_embed(t: torch.Tensor, offset: int = 0) -> torch.Tensor:
    """`torch.diag_embed`, which the older ONNX exporter lacks."""
    if _route() == "onnx":
        return _spread_diagonal(t, offset)
    return torch.diag_embed(t, offset)


def _diag(t: torch.Tensor, diagonal: int = 0) -> torch.Tensor:
    """`torch.diag`, for which TensorRT has no layer."""
    if _route() in ("dynamo", "onnx"):
        if t.dim() == 1:
            return _spread_diagonal(t, diagonal)
        t = t[max(-diagonal, 0) :, max(diagonal, 0) :]
        t = t[: t.size(1), : t.size(0)]
        return t.gather(1, torch.arange(t.size(0), device=t.device).unsqueeze(1)).squeeze(1)
    return torch.diag(t, diagonal)


def _trace(t: torch.Tensor) -> torch.Tensor:
    """`torch.trace`, for which TensorRT has no layer."""
    if _route() in ("dynamo", "onnx"):
        rows, columns = torch.arange(t.size(0), device=t.device), torch.arange(t.size(1), device=t.device)
        return torch.where(rows.unsqueeze(1) == columns, t, torch.zeros_like(t)).sum()
    return torch.trace(t)
