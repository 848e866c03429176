"""Operators that pick or count elements."""

from typing import Optional, Tuple, Union

import torch

from trt_codemod.codemods.helpers.capture import _route


def _max(t: torch.Tensor, dim: int, keepdim: bool = False) -> Tuple[torch.Tensor, torch.Tensor]:
    """`torch.max` along an axis. Torch-TensorRT leaves it to PyTorch when the indices are used."""
    if not torch.jit.is_scripting():
        if _route() == "dynamo" and t.is_floating_point():
            return torch.return_types.max((t.amax(dim, keepdim), t.argmax(dim, keepdim)))
    return torch.max(t, dim, keepdim)


def _min(t: torch.Tensor, dim: int, keepdim: bool = False) -> Tuple[torch.Tensor, torch.Tensor]:
    """`torch.min` along an axis. Torch-TensorRT leaves it to PyTorch when the indices are used."""
    if not torch.jit.is_scripting():
        if _route() == "dynamo" and t.is_floating_point():
            return torch.return_types.min((t.amin(dim, keepdim), t.argmin(dim, keepdim)))
    return torch.min(t, dim, keepdim)


def _topk(
    t: torch.Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Tuple[torch.Tensor, torch.Tensor]:
    """`torch.topk` in rounds, as TensorRT's layer returns at most 3840 elements."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and type(k) is int and k > 3840 and t.is_floating_point():
            # The lowest keys are, from the bottom: winners of earlier rounds, NaN if it comes last, and infinity.
            keys, lowest, eps = t if largest else -t, torch.finfo(t.dtype).min, torch.finfo(t.dtype).eps
            rest = keys.clamp(min=lowest * (1 - 2 * eps)).masked_fill(keys == float("-inf"), lowest * (1 - eps))
            rest, rounds = rest if largest else rest.masked_fill(keys != keys, lowest), []
            for done in range(0, k, 3840):
                best, index = rest.topk(min(3840, k - done), dim)
                rest = rest.scatter(dim, index, torch.full_like(best, float("-inf")))
                rounds.append(index)
            index = torch.cat(rounds, dim)
            return torch.return_types.topk((t.gather(dim, index), index))
    return torch.topk(t, k, dim, largest, sorted)


def _kthvalue(t: torch.Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Tuple[torch.Tensor, torch.Tensor]:
    """`torch.kthvalue` by `topk`, as TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and t.dim() > 0:
            index = t.topk(k, dim, largest=False)[1].narrow(dim, k - 1, 1).contiguous()
            values = t.gather(dim, index)
            pair = (values, index) if keepdim else (values.squeeze(dim), index.squeeze(dim))
            return torch.return_types.kthvalue(pair)
    return torch.kthvalue(t, k, dim, keepdim)


def _median(t: torch.Tensor, dim: int, keepdim: bool = False) -> Tuple[torch.Tensor, torch.Tensor]:
    """`torch.median` along an axis by a sort, as TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and t.dim() > 0:
            dim = dim + t.dim() if dim < 0 else dim
            index = t.sort(dim)[1].narrow(dim, (t.size(dim) - 1) // 2, 1)
            missing = (t != t).float()
            index = torch.where(missing.amax(dim, True) > 0, missing.argmax(dim, True), index)
            values = t.gather(dim, index)
            pair = (values, index) if keepdim else (values.squeeze(dim), index.squeeze(dim))
            return torch.return_types.median(pair)
    return torch.median(t, dim, keepdim)


def _isin(
    elements: torch.Tensor, test_elements: torch.Tensor, assume_unique: bool = False, invert: bool = False
) -> torch.Tensor:
    """`torch.isin` by comparing every pair, as TensorRT has no layer for it."""
    if _route() in ("dynamo", "onnx"):
        found = (elements.unsqueeze(-1) == test_elements.reshape(-1)).any(-1)
        return ~found if invert else found
    return torch.isin(elements, test_elements, assume_unique=assume_unique, invert=invert)


def _histc(t: torch.Tensor, bins: int = 100, min: Union[int, float] = 0, max: Union[int, float] = 0) -> torch.Tensor:
    """`torch.histc` by comparing each value with each bin, as TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and not (isinstance(t.numel(), int) and t.numel() == 0):
            values = t.reshape(-1, 1).to(torch.promote_types(t.dtype, torch.float32))
            low, high = (values.min(), values.max()) if min == max else (min, max)
            if min == max:
                low, high = torch.where(low == high, low - 1, low), torch.where(low == high, high + 1, high)  # type: ignore[arg-type]
            # A quotient could round across the edge of a bin.
            reached = (values - low) * bins >= torch.arange(bins, device=t.device).to(values.dtype) * (high - low)
            counts = (reached & (values <= high)).int().sum(0)
            return (counts - torch.cat([counts[1:], counts[:1] * 0])).to(t.dtype)
    return torch.histc(t, bins, min, max)


def _bincount(t: torch.Tensor, weights: Optional[torch.Tensor] = None, minlength: int = 0) -> torch.Tensor:
    """`torch.bincount` into exactly `minlength` bins, as an engine's sizes cannot depend on values."""
    if _route() in ("dynamo", "onnx") and minlength > 0:
        hits = t.unsqueeze(1) == torch.arange(minlength, device=t.device)
        if weights is None:
            return hits.long().sum(0)
        weights = weights if weights.dtype == torch.float32 else weights.double()
        return torch.where(hits, weights.unsqueeze(1), torch.zeros_like(weights).unsqueeze(1)).sum(0)
    return torch.bincount(t, weights, minlength)


def _masked_scatter(t: torch.Tensor, mask: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """`torch.masked_scatter` by a running count. The ONNX exporters use `NonZero`, which TensorRT-RTX lacks."""
    if _route() == "onnx":
        mask = torch.zeros_like(t, dtype=torch.bool) | mask
        supply = torch.cat([source.new_zeros(1), source.reshape(-1)])
        taken = supply.index_select(0, mask.reshape(-1).long().cumsum(0))
        return torch.where(mask, taken.reshape(mask.shape), t).contiguous()
    return torch.masked_scatter(t, mask, source)


def _take_along_dim(t: torch.Tensor, indices: torch.Tensor, dim: Optional[int] = None) -> torch.Tensor:
    """`torch.take_along_dim`, which the older ONNX exporter lacks."""
    if _route() == "onnx":
        if dim is None:
            return t.reshape(-1).gather(0, indices.reshape(-1))
        indices = torch.where(indices < 0, indices + t.size(dim), indices)
        indices = indices + torch.zeros_like(t.narrow(dim, 0, 1), dtype=indices.dtype)
        return (t + torch.zeros_like(indices.narrow(dim, 0, 1), dtype=t.dtype)).gather(dim, indices)
    return torch.take_along_dim(t, indices, dim)


def _sort(t: torch.Tensor, dim: int = -1, descending: bool = False) -> Tuple[torch.Tensor, torch.Tensor]:
    """`sort`. Torch-TensorRT needs a second axis, and a `dim` that is not the default."""
    if not torch.jit.is_scripting():
        if _route() == "dynamo" and t.dim() > 0:
            values, indices = t.unsqueeze(0).sort(dim % t.dim() + 1, descending)
            return torch.return_types.sort((values[0], indices[0]))
    return t.sort(dim, descending)


def _argsort(t: torch.Tensor, dim: int = -1, descending: bool = False) -> torch.Tensor:
    """`argsort`. Torch-TensorRT needs a second axis, and a `dim` that is not the default."""
    if not torch.jit.is_scripting():
        if _route() == "dynamo" and t.dim() > 0:
            return t.unsqueeze(0).sort(dim % t.dim() + 1, descending)[1][0]
    return t.argsort(dim, descending)
