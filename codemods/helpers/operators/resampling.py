"""Operators that read an image at other positions."""

from typing import List, Optional

import torch

from trt_codemod.codemods.helpers.capture import _route
from trt_codemod.codemods.helpers.operators.nonfinite import _sum_windows


def _resize_step(source: torch.Tensor, target: torch.Tensor, factor: Optional[float], corners: bool) -> torch.Tensor:
    """The distance between two resized pixels. `source` and `target` number the pixels before and after."""
    if corners:
        return source[-1:] / target[-1:].clamp(min=1) * target[-1:].clamp(max=1)
    return (source[-1:] + 1) / (target[-1:] + 1) if factor is None else torch.full_like(source[:1], 1 / factor)


def _interpolate_antialiased(
    t: torch.Tensor,
    size: Optional[List[int]] = None,
    scale_factor: Optional[float] = None,
    mode: str = "nearest",
    align_corners: Optional[bool] = None,
    recompute_scale_factor: Optional[bool] = None,
    antialias: bool = False,
) -> torch.Tensor:
    """`interpolate` with `antialias`, as one matrix product for each axis: TensorRT's resize layer does not filter."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and antialias and t.is_floating_point() and mode in ("bilinear", "bicubic"):
            shape = torch.nn.functional.interpolate(t, size, scale_factor).shape
            factors = None if recompute_scale_factor else scale_factor
            dtype = torch.promote_types(t.dtype, torch.float32)
            pixels = [[torch.arange(n, device=t.device).to(dtype) for n in (t.size(k), shape[k])] for k in (2, 3)]
            changed = [(source[-1:] - target[-1:]).abs().clamp(max=1) for source, target in pixels]
            for axis, (source, target) in zip((-2, -1), pixels):
                factor = factors[axis] if isinstance(factors, (list, tuple)) else factors
                step = _resize_step(source, target, factor, bool(align_corners))
                resized = torch.maximum(*changed)  # PyTorch copies an image that keeps its size
                step = step * resized + (1 - resized)
                centre, radius = (target.unsqueeze(1) + 0.5) * step, step.clamp(min=1) * (1 + (mode == "bicubic"))
                in_window = (source >= (centre - radius + 0.5).floor()) & (source < (centre + radius + 0.5).floor())
                x = ((source + 0.5 - centre) / step.clamp(min=1)).abs()
                if mode == "bilinear":
                    weights = (1 - x).clamp(min=0)
                else:
                    far = (x.clamp(max=2) - 2) ** 2 * (1 - x) * 0.5
                    weights = torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, far)
                weights = weights.masked_fill(~in_window, 0.0)
                in_window = in_window & (changed[axis] + weights.abs() > 0)
                t = _sum_windows(t, weights / weights.sum(1, keepdim=True), in_window, axis)
            return t
    elif antialias and mode in ("bilinear", "bicubic"):  # exported from a script, `interpolate` would drop the filter
        sizes = torch.nn.functional.interpolate(t, size, scale_factor).shape[2:]
        scale, corners = scale_factor, align_corners is not None and align_corners
        if recompute_scale_factor is not None and recompute_scale_factor:
            scale = None
        if mode == "bilinear":
            return torch._C._nn._upsample_bilinear2d_aa(t, sizes, corners, scale, scale)  # type: ignore[arg-type, call-arg]
        return torch._C._nn._upsample_bicubic2d_aa(t, sizes, corners, scale, scale)  # type: ignore[arg-type, call-arg]
    return torch.nn.functional.interpolate(
        t, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
    )


def _interpolate_nearest_exact(
    t: torch.Tensor,
    size: Optional[List[int]] = None,
    scale_factor: Optional[float] = None,
    align_corners: Optional[bool] = None,
    recompute_scale_factor: Optional[bool] = None,
) -> torch.Tensor:
    """`interpolate` in the mode "nearest-exact", which the older ONNX exporter lacks."""
    if not torch.jit.is_scripting():
        if _route() == "onnx" and torch.jit.is_tracing():
            shape = torch.nn.functional.interpolate(t.float(), size, scale_factor).shape
            factors = None if recompute_scale_factor else scale_factor
            for axis in range(2, t.dim()):
                source, target = (torch.arange(n, device=t.device).float() for n in (t.size(axis), shape[axis]))
                factor = factors[axis - 2] if isinstance(factors, (list, tuple)) else factors
                centres = (target + 0.5) * _resize_step(source, target, factor, False)
                t = t.index_select(axis, torch.minimum(centres, source[-1:]).long())
            return t
    return torch.nn.functional.interpolate(
        t, size, scale_factor, "nearest-exact", align_corners, recompute_scale_factor
    )


def _affine_grid(theta: torch.Tensor, size: List[int], align_corners: Optional[bool] = None) -> torch.Tensor:
    """`affine_grid` as the map applied to each pixel's centre: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            axes = len(size) - 2
            columns = theta[(slice(None), *[None] * axes)]
            grid, dtype = columns[..., axes], torch.promote_types(theta.dtype, torch.float32)
            for axis in range(axes):
                pixel = torch.arange(size[-1 - axis], device=theta.device).to(dtype)
                centre = (2 * pixel - pixel[-1:]) / (pixel[-1:].clamp(min=1) if align_corners else pixel[-1:] + 1)
                grid = grid + columns[..., axis] * centre.to(theta.dtype).reshape(-1, *[1] * (axis + 1))
            return grid.contiguous()
    return torch.nn.functional.affine_grid(theta, size, align_corners)


def _grid_sample(
    t: torch.Tensor,
    grid: torch.Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: Optional[bool] = None,
) -> torch.Tensor:
    """`grid_sample`. TensorRT-RTX 1.4 misreads the bilinear mode as the newer ONNX exporter writes it."""
    if not torch.jit.is_scripting():
        if _route() == "onnx" and not torch.jit.is_tracing() and t.dim() == 4 and mode == "bilinear":
            corners = []
            for axis, size in enumerate((t.size(3), t.size(2))):
                x = grid[..., axis].to(torch.promote_types(grid.dtype, torch.float32)).flatten(1).unsqueeze(1)
                if padding_mode == "reflection":
                    x = 1 - (x + 1 - ((x + 1) / 4).floor() * 4 - 2).abs()
                x = (x + 1) / 2 * (size - 1) if align_corners else ((x + 1) * size - 1) / 2
                x = x if padding_mode == "zeros" else x.masked_fill(x != x, 0.0).clamp(0, size - 1)
                sides = [(at.masked_fill(at != at, 0.0).clamp(0, size - 1), at) for at in (x.floor(), x.floor() + 1)]
                corners.append([(inside.long(), inside != at, 1 - (x - at).abs()) for inside, at in sides])
            pixels, result = t.flatten(2), 0.0
            for column, column_outside, across in corners[0]:
                for row, row_outside, down in corners[1]:
                    index = (row * t.size(3) + column).expand(-1, t.size(1), -1)
                    values = pixels.gather(2, index).masked_fill(column_outside | row_outside, 0.0)
                    result = result + values * (across * down)  # type: ignore[assignment]
            return result.to(t.dtype).reshape(*t.shape[:2], *grid.shape[1:3])
    return torch.nn.functional.grid_sample(t, grid, mode, padding_mode, align_corners)
