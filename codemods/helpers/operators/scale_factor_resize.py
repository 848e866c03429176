"""A resize by a factor that is computed from sizes which vary."""

from typing import List, Optional

import torch

from trt_codemod.codemods.helpers.capture import _route


def _float_size(size: float) -> float:
    """`float(size)`, which would fix the size in an export."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return size
    return float(size)


def _sample_axis(t: torch.Tensor, axis: int, source: torch.Tensor, last: torch.Tensor, is_cubic: bool) -> torch.Tensor:
    """Linear or cubic interpolation of `axis`, whose last index is `last`, at the coordinates `source`."""
    source, terms = source if is_cubic else source.clamp(min=0), []
    for step in (-1, 0, 1, 2) if is_cubic else (0, 1):
        index = source.floor() + step
        distance = (source - index).abs()
        if not is_cubic:
            weight = 1 - distance
        elif step in (0, 1):
            weight = (1.25 * distance - 2.25) * distance * distance + 1
        else:
            weight = ((3.75 - 0.75 * distance) * distance - 6) * distance + 3
        values = t.index_select(axis, torch.minimum(index.clamp(min=0), last).long())
        terms.append(values * weight.reshape(-1, *[1] * (t.dim() - 1 - axis)))
    return sum(terms[1:], terms[0])


# The factor, and not the ratio of the sizes, places the samples. On a GPU, PyTorch copies an image that keeps its size.
def _resample(t: torch.Tensor, sizes: List[int], offset: float, is_cubic: bool, corners: bool = False) -> torch.Tensor:
    """A linear or cubic resize by `(sizes + offset) / t.shape[2:]`, as gathers along each axis."""
    dtype = torch.promote_types(t.dtype, torch.float32)
    targets = [torch.arange(size, device=t.device).to(dtype) for size in sizes]
    lasts = [torch.arange(length, device=t.device).to(dtype).max() for length in t.shape[2:]]
    changes = torch.stack([(target.max() - last).abs() for target, last in zip(targets, lasts)]).max().clamp(max=1)
    result = t.to(dtype)
    for axis, target, last in zip(range(2, t.dim()), targets, lasts):
        if corners:
            source = target * last / target.max().clamp(min=1)
        else:
            source = (target + 0.5) * (last + 1) / (target.max() + 1 + changes * offset) - 0.5
        result = _sample_axis(result, axis, source, last, is_cubic)
    return result.to(t.dtype)


def _interpolate_scaled(
    t: torch.Tensor,
    sizes: List[int],
    offset: float,
    scale_factor: List[float],
    mode: str,
    align_corners: Optional[bool] = None,
    antialias: bool = False,
) -> torch.Tensor:
    """`interpolate` by a factor of `(sizes + offset) / t.shape[2:]`, which an export would fix."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and mode in ("linear", "bilinear", "bicubic") and not antialias:
            sizes = (sizes * t.dim())[: t.dim() - 2]
            if align_corners:
                return torch.nn.functional.interpolate(t, sizes, None, mode, align_corners)
            return _resample(t, sizes, offset, mode == "bicubic")
    return torch.nn.functional.interpolate(t, None, scale_factor, mode, align_corners, antialias=antialias)
