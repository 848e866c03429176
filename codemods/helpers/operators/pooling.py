"""Max pooling with its indices, unpooling, and adaptive max pooling."""

from typing import List, Optional, Tuple

import torch

from trt_codemod.codemods.helpers.capture import _route


def _per_axis(axes: int, *options: Optional[List[int]]) -> List[int]:
    """The first option that is given, with one int for each axis."""
    given = next(option for option in options if option is not None and option != [] and option != ())  # type: ignore[comparison-overlap]
    return (list(given) * axes)[:axes] if isinstance(given, (list, tuple)) else [given] * axes


def _pool_with_indices(
    t: torch.Tensor, axes: int, kernel: List[int], stride: Optional[List[int]], padding: Optional[List[int]]
) -> Tuple[torch.Tensor, torch.Tensor]:
    """Max pooling of one axis after another, which keeps the flat position of each first maximum."""
    index = torch.arange(t.flatten(-axes).size(-1), device=t.device).reshape(t.shape[-axes:]).expand_as(t)
    windows = zip(_per_axis(axes, kernel), _per_axis(axes, stride, kernel), _per_axis(axes, padding, [0]))
    for axis, (width, step, margin) in reversed(list(enumerate(windows, t.dim() - axes))):
        last = torch.arange(t.size(axis), device=t.device)[-1:]
        start = torch.arange((t.size(axis) + 2 * margin - width) // step + 1, device=t.device) * step - margin
        taps = [torch.minimum((start + offset).clamp(min=0), last) for offset in range(width)]
        (best, found), *others = [(t.index_select(axis, tap), index.index_select(axis, tap)) for tap in taps]
        for value, position in others:
            better = (value > best) | (value != value)
            best, found = torch.where(better, value, best), torch.where(better, position, found)
        t, index = best, found
    return t, index


def _unpool(
    t: torch.Tensor,
    indices: torch.Tensor,
    axes: int,
    kernel: List[int],
    stride: Optional[List[int]],
    padding: Optional[List[int]],
    size: Optional[List[int]],
) -> torch.Tensor:
    """Puts each value at its flat position among zeros."""
    windows = zip(
        t.shape[-axes:], _per_axis(axes, kernel), _per_axis(axes, stride, kernel), _per_axis(axes, padding, [0])
    )
    usual = [(count - 1) * step + width - 2 * margin for count, width, step, margin in windows]
    image = t.new_zeros([*t.shape[:-axes], *(usual if size is None else size[-axes:])])
    return image.flatten(-axes).scatter(t.dim() - axes, indices.flatten(-axes), t.flatten(-axes)).reshape(image.shape)


def _pool_adaptively(t: torch.Tensor, axes: int, size: List[int]) -> torch.Tensor:
    """Gathers the window of each result along one axis after another, and takes its maximum."""
    if all(count is None for count in _per_axis(axes, size)):
        return t.contiguous().clone()
    for axis, count in enumerate(_per_axis(axes, size), t.dim() - axes):
        if count == 1:
            t = t.amax(axis, keepdim=True)
        elif count is not None:
            start = torch.arange(count, device=t.device).unsqueeze(1) * t.size(axis)
            first, last = (torch.div(at, count, rounding_mode="floor") for at in (start, start + t.size(axis) - 1))
            taps = torch.minimum(first + torch.arange(t.size(axis) // count + 2, device=t.device), last)
            windows = t.index_select(axis, taps.reshape(-1))
            t = windows.reshape(*t.shape[:axis], count, taps.size(1), *t.shape[axis + 1 :]).amax(axis + 1)
    return t


def _max_pool1d_with_indices(
    t: torch.Tensor, kernel_size: List[int], stride: Optional[List[int]] = None, padding: Optional[List[int]] = None
) -> Tuple[torch.Tensor, torch.Tensor]:
    """`max_pool1d` with its indices, which TensorRT's pooling layer does not give."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return _pool_with_indices(t, 1, kernel_size, stride, padding)
    padding = [0] if padding is None else padding
    return torch.nn.functional.max_pool1d(t, kernel_size, stride, padding, return_indices=True)


def _max_unpool1d(
    t: torch.Tensor,
    indices: torch.Tensor,
    kernel_size: List[int],
    stride: Optional[List[int]] = None,
    padding: Optional[List[int]] = None,
    output_size: Optional[List[int]] = None,
) -> torch.Tensor:
    """`max_unpool1d` as a scatter: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return _unpool(t, indices, 1, kernel_size, stride, padding, output_size)
    padding = [0] if padding is None else padding
    return torch.nn.functional.max_unpool1d(t, indices, kernel_size, stride, padding, output_size)


def _adaptive_max_pool1d(t: torch.Tensor, output_size: List[int]) -> torch.Tensor:
    """`adaptive_max_pool1d`, for which TensorRT has no layer."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return _pool_adaptively(t, 1, output_size)
    return torch.nn.functional.adaptive_max_pool1d(t, output_size)


def _max_pool2d_with_indices(
    t: torch.Tensor, kernel_size: List[int], stride: Optional[List[int]] = None, padding: Optional[List[int]] = None
) -> Tuple[torch.Tensor, torch.Tensor]:
    """`max_pool2d` with its indices, which TensorRT's pooling layer does not give."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return _pool_with_indices(t, 2, kernel_size, stride, padding)
    padding = [0, 0] if padding is None else padding
    return torch.nn.functional.max_pool2d(t, kernel_size, stride, padding, return_indices=True)


def _max_unpool2d(
    t: torch.Tensor,
    indices: torch.Tensor,
    kernel_size: List[int],
    stride: Optional[List[int]] = None,
    padding: Optional[List[int]] = None,
    output_size: Optional[List[int]] = None,
) -> torch.Tensor:
    """`max_unpool2d` as a scatter: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return _unpool(t, indices, 2, kernel_size, stride, padding, output_size)
    padding = [0, 0] if padding is None else padding
    return torch.nn.functional.max_unpool2d(t, indices, kernel_size, stride, padding, output_size)


def _adaptive_max_pool2d(t: torch.Tensor, output_size: List[int]) -> torch.Tensor:
    """`adaptive_max_pool2d`, for which TensorRT has no layer."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return _pool_adaptively(t, 2, output_size)
    return torch.nn.functional.adaptive_max_pool2d(t, output_size)


def _max_pool3d_with_indices(
    t: torch.Tensor, kernel_size: List[int], stride: Optional[List[int]] = None, padding: Optional[List[int]] = None
) -> Tuple[torch.Tensor, torch.Tensor]:
    """`max_pool3d` with its indices, which TensorRT's pooling layer does not give."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return _pool_with_indices(t, 3, kernel_size, stride, padding)
    padding = [0, 0, 0] if padding is None else padding
    return torch.nn.functional.max_pool3d(t, kernel_size, stride, padding, return_indices=True)


def _max_unpool3d(
    t: torch.Tensor,
    indices: torch.Tensor,
    kernel_size: List[int],
    stride: Optional[List[int]] = None,
    padding: Optional[List[int]] = None,
    output_size: Optional[List[int]] = None,
) -> torch.Tensor:
    """`max_unpool3d` as a scatter: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return _unpool(t, indices, 3, kernel_size, stride, padding, output_size)
    padding = [0, 0, 0] if padding is None else padding
    return torch.nn.functional.max_unpool3d(t, indices, kernel_size, stride, padding, output_size)


def _adaptive_max_pool3d(t: torch.Tensor, output_size: List[int]) -> torch.Tensor:
    """`adaptive_max_pool3d`, for which TensorRT has no layer."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return _pool_adaptively(t, 3, output_size)
    return torch.nn.functional.adaptive_max_pool3d(t, output_size)
