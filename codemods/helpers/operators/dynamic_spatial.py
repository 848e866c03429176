"""Operators on images that TensorRT takes only while some size is fixed."""

from typing import List, Optional

import torch

from trt_codemod.codemods.helpers.capture import _call_with_overrides, _route
from trt_codemod.codemods.helpers.operators.nonfinite import _restore_nonfinite, _split_nonfinite, _sum_windows
from trt_codemod.codemods.helpers.operators.scale_factor_resize import _resample


def _average_bins(t: torch.Tensor, axes: int, output_size: List[int]) -> torch.Tensor:
    """Adaptive average pooling as a product with one matrix for each axis."""
    counts = output_size if isinstance(output_size, (list, tuple)) else [output_size] * axes
    for axis, bins in zip(range(-axes, 0), counts):
        if isinstance(bins, int) and bins == 1:
            t = t.mean(axis, keepdim=True)
        elif bins is not None:
            place = torch.arange(t.size(axis), device=t.device).float()
            which = torch.arange(bins, device=t.device).float().unsqueeze(1)
            size, count = place[-1:] + 1, which[-1:] + 1
            in_window = ((place + 1) * count > which * size) & (place * count < (which + 1) * size)
            weights = in_window.to(torch.promote_types(t.dtype, torch.float32))
            t = _sum_windows(t, weights / weights.sum(1, keepdim=True), in_window, axis)
    return t.clone(memory_format=torch.contiguous_format) if all(bins is None for bins in counts) else t


def _adaptive_avg_pool1d(t: torch.Tensor, output_size: List[int]) -> torch.Tensor:
    """`adaptive_avg_pool1d`, whose windows an export would fix for one size."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return _average_bins(t, 1, output_size)
    return torch.nn.functional.adaptive_avg_pool1d(t, output_size)


def _adaptive_avg_pool2d(t: torch.Tensor, output_size: List[int]) -> torch.Tensor:
    """`adaptive_avg_pool2d`, whose windows an export would fix for one size."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return _average_bins(t, 2, output_size)
    return torch.nn.functional.adaptive_avg_pool2d(t, output_size)  # type: ignore[arg-type]


def _call_pooling_layer(layer, t):  # type: ignore[no-untyped-def]
    """Call a layer that holds an `nn.AdaptiveAvgPool2d`. An export gets the pooling as products, for any size."""
    if _route() not in ("dynamo", "onnx"):
        return layer(t)

    def pool(input: torch.Tensor, output_size: List[int]) -> torch.Tensor:
        return _average_bins(input, 2, output_size)

    return _call_with_overrides({torch.nn.functional.adaptive_avg_pool2d: pool}, layer, t)


def _interpolate_batch(
    t: torch.Tensor,
    size: Optional[List[int]] = None,
    scale_factor: Optional[float] = None,
    mode: str = "nearest",
    align_corners: Optional[bool] = None,
    recompute_scale_factor: Optional[bool] = None,
    antialias: bool = False,
) -> torch.Tensor:
    """`interpolate`. Torch-TensorRT cannot resize to a size that varies unless the first two axes are fixed."""
    interpolate = torch.nn.functional.interpolate
    if not torch.jit.is_scripting():
        if _route() == "dynamo" and size is not None and not antialias and not isinstance(t.size(0) * t.size(1), int):
            sizes = list(size) if isinstance(size, (list, tuple)) else [size] * (t.dim() - 2)
            if mode in ("linear", "bilinear", "bicubic") and t.is_floating_point():
                return _resample(t, sizes, 0.0, mode == "bicubic", bool(align_corners))
            if mode == "nearest" and t.dim() < 5:  # the batch becomes one more axis to resize
                if not isinstance(t.size(1), int):
                    planes = t.flatten(0, 1)
                    resized = interpolate(planes[None, None], [planes.size(0), *sizes], None, mode, align_corners)
                    return resized.reshape(t.size(0), t.size(1), *sizes)
                resized = interpolate(t.transpose(0, 1)[None], [t.size(0), *sizes], None, mode, align_corners)
                return resized[0].transpose(0, 1).contiguous()
    return interpolate(t, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)


def _one_hot_kernels(weight: torch.Tensor) -> torch.Tensor:
    """One kernel for each position in the window of `weight`, which picks the pixel at that position."""
    rows, columns = int(weight.size(2)), int(weight.size(3))
    place = torch.arange(rows * columns, device=weight.device)
    return (place.unsqueeze(1) == place).to(weight.dtype).reshape(rows * columns, 1, rows, columns)


def _conv2d_by_groups(
    t: torch.Tensor,
    weight: torch.Tensor,
    bias: Optional[torch.Tensor] = None,
    stride: Optional[List[int]] = None,
    padding: Optional[List[int]] = None,
    dilation: Optional[List[int]] = None,
    groups: int = 1,
) -> torch.Tensor:
    """`conv2d`. An export gets a product with the windows of each group, so that the number of groups may vary."""
    stride = [1, 1] if stride is None else stride
    padding = [0, 0] if padding is None else padding
    dilation = [1, 1] if dilation is None else dilation
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and t.dim() == 4:
            planes, depth = t.reshape(-1, 1, t.size(2), t.size(3)), weight.size(1) * weight.size(2) * weight.size(3)
            settings = (_one_hot_kernels(weight), None, stride, padding, dilation)
            parts = [torch.nn.functional.conv2d(part, *settings) for part in _split_nonfinite(planes)]
            windows = _restore_nonfinite(*parts)
            rows, columns = windows.size(2), windows.size(3)
            result = weight.reshape(groups, -1, depth) @ windows.reshape(t.size(0), groups, depth, rows * columns)
            result = result.reshape(t.size(0), weight.size(0), rows, columns)
            return result if bias is None else result + bias.reshape(-1, 1, 1)
    return torch.nn.functional.conv2d(t, weight, bias, stride, padding, dilation, groups)


def _conv_transpose2d_by_groups(
    t: torch.Tensor,
    weight: torch.Tensor,
    bias: Optional[torch.Tensor] = None,
    stride: Optional[List[int]] = None,
    padding: Optional[List[int]] = None,
    output_padding: Optional[List[int]] = None,
    groups: int = 1,
    dilation: Optional[List[int]] = None,
) -> torch.Tensor:
    """`conv_transpose2d`. An export gets a product for each group, so that the number of groups may vary."""
    stride = [1, 1] if stride is None else stride
    padding = [0, 0] if padding is None else padding
    extra = [0, 0] if output_padding is None else output_padding
    dilation = [1, 1] if dilation is None else dilation
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and t.dim() == 4:
            kernels, rows, columns = _one_hot_kernels(weight), t.size(2), t.size(3)
            matrices = weight.reshape(groups, -1, weight.size(1) * kernels.size(0)).transpose(1, 2)
            windows = matrices @ t.reshape(t.size(0), groups, -1, rows * columns)
            windows = windows.reshape(-1, int(kernels.size(0)), rows, columns)
            settings = (kernels, None, stride, padding, extra, 1, dilation)
            parts = [torch.nn.functional.conv_transpose2d(part, *settings) for part in _split_nonfinite(windows)]
            planes = _restore_nonfinite(*parts)
            result = planes.reshape(t.size(0), groups * weight.size(1), planes.size(2), planes.size(3))
            return result if bias is None else result + bias.reshape(-1, 1, 1)
    return torch.nn.functional.conv_transpose2d(t, weight, bias, stride, padding, extra, groups, dilation)
