"""Average pooling whose last window may reach past the image."""

from typing import List, Optional

import torch

from trt_codemod.codemods.helpers.capture import _call_with_overrides, _route


# The padding that emulates `ceil_mode` is the same at every size: the last window has to start inside the image.
def _average_windows(
    t: torch.Tensor, kernel: List[int], stride: Optional[List[int]], padding: Optional[List[int]], counts_padding: bool
) -> torch.Tensor:
    """`avg_pool2d` with `ceil_mode`, as a pool of whole windows, divided by the share of each window that counts."""
    kernel, stride, padding = (
        (list(each) * 2)[:2] if isinstance(each, (list, tuple)) else [each] * 2
        for each in (kernel, stride or kernel, padding or 0)
    )
    rows, columns = (min(step - 1, size - edge - 1) for size, step, edge in zip(kernel, stride, padding))

    def averaged(planes: torch.Tensor, border: float) -> torch.Tensor:
        if any(padding):
            planes = torch.nn.functional.pad(planes, [padding[1]] * 2 + [padding[0]] * 2, value=border)
        return torch.nn.functional.avg_pool2d(torch.nn.functional.pad(planes, [0, columns, 0, rows]), kernel, stride)

    return averaged(t, 0.0) / averaged(torch.ones_like(t[:1, :1]), float(counts_padding))


def _avg_pool2d(
    t: torch.Tensor,
    kernel_size: List[int],
    stride: Optional[List[int]] = None,
    padding: Optional[List[int]] = None,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> torch.Tensor:
    """`avg_pool2d`. An engine for varying sizes cannot rely on TensorRT's own layer with `ceil_mode`."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and ceil_mode and t.dim() == 4 and t.is_floating_point():
            return _average_windows(t, kernel_size, stride, padding, count_include_pad)
    stride = kernel_size if stride is None else stride
    padding = [0, 0] if padding is None else padding
    return torch.nn.functional.avg_pool2d(t, kernel_size, stride, padding, ceil_mode, count_include_pad)


def _call_with_ceil_pools(layer, x):  # type: ignore[no-untyped-def]
    """Call a layer. An export gets its average pools with padding in place of `ceil_mode`."""
    if _route() not in ("dynamo", "onnx"):
        return layer(x)
    operator = torch.nn.functional.avg_pool2d

    def pool(input, kernel_size, stride=(), padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None):  # type: ignore[no-untyped-def]
        if ceil_mode and input.dim() == 4 and input.is_floating_point() and divisor_override is None:
            return _average_windows(input, kernel_size, stride, padding, count_include_pad)
        return operator(
            input, kernel_size, stride or kernel_size, padding, ceil_mode, count_include_pad, divisor_override
        )

    return _call_with_overrides({operator: pool}, layer, x)
