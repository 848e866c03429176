"""Fourier transforms as products with matrices of cosines and sines."""

from typing import Any, List, Optional

import torch

from trt_codemod.codemods.helpers.capture import _route
from trt_codemod.codemods.helpers.operators.complex_numbers import _complex_pair, _splits_complex


def _dft(z: Any, size: Any, dim: int, norm: Optional[str], inverse: bool, one_sided: bool) -> Any:
    """The discrete Fourier transform of one axis. A one-sided transform has a real input, or a real result."""
    to_real = inverse and one_sided
    if size is None or (type(size) is int and size < 0):
        size = 2 * (z.size(dim) - 1) if to_real else z.size(dim)
    parts = [t.transpose(dim, -1) for t in ((z.real, z.imag) if z.is_complex() else (z,))]
    dtype = parts[0].dtype if parts[0].is_floating_point() else torch.get_default_dtype()
    wide = torch.promote_types(dtype, torch.float32)
    device = None if torch.jit.is_tracing() else z.device  # the older ONNX exporter folds traced sizes on the CPU
    rows, columns = torch.arange(z.size(dim), device=device).unsqueeze(1), torch.arange(size, device=device)
    count = columns[-1:] + 1
    turns = rows * (columns[: size // 2 + 1] if one_sided and not inverse else columns)
    turns = turns - torch.div(turns, count, rounding_mode="floor") * count  # keeps the angles small and exact
    angle = turns.to(wide) / count.to(wide) * (2 * torch.pi if inverse else -2 * torch.pi)
    # Rows past the size count for nothing. In a one-sided spectrum, most bins also stand for their mirror image.
    weight = (2 * rows <= count).to(wide) + ((rows > 0) & (2 * rows < count)).to(wide) if to_real else rows < count
    power = 0.5 if norm == "ortho" else float(inverse != (norm == "forward"))
    weight = weight.to(wide) / count.to(wide) ** power
    # The sine of a multiple of pi is exactly zero. Rounding noise would turn an angle of pi into -pi.
    sin = angle.sin().masked_fill((turns == 0) | (2 * turns == count), 0.0)
    cos, sin = (angle.cos() * weight).to(z.device, dtype), (sin * weight).to(z.device, dtype)
    # An infinity or NaN that the operator ignores must not reach the product.
    unused = [(2 * rows > count), (2 * rows >= count) | (rows == 0)] if to_real else [rows >= count] * 2
    parts = [part.to(dtype).masked_fill(mask[:, 0].to(z.device), 0.0) for part, mask in zip(parts, unused)]
    re, im = parts[0] @ cos, parts[0] @ sin
    if len(parts) == 2:
        re, im = re - parts[1] @ sin, im + parts[1] @ cos
    im = im.masked_fill(im == 0, 0.0)  # never a negative zero
    re, im = re.transpose(dim, -1).contiguous(), im.transpose(dim, -1).contiguous()
    return re if to_real else _complex_pair(re, im)


def _dftn(z: Any, axes: List[Any], norm: Optional[str], inverse: bool, one_sided: bool) -> Any:
    """The discrete Fourier transform of several axes, of which only the last can be one-sided."""
    for at in range(len(axes)) if inverse else reversed(range(len(axes))):
        z = _dft(z, axes[at][0], axes[at][1], norm, inverse, one_sided and at == len(axes) - 1)
    return z


def _short_axes(t: torch.Tensor, sizes: Any, dims: Any) -> List[Any]:
    """The size and axis of each step of a Fourier transform; none if one is too long to be a matrix."""
    sizes, dims = ([given] if isinstance(given, int) else given for given in (sizes, dims))
    dims = range(-(t.dim() if sizes is None else len(sizes)), 0) if dims is None else dims
    axes = [(None if sizes is None else sizes[at], dim) for at, dim in enumerate(dims)]
    return axes if all(_splits_complex(size, t.size(dim)) for size, dim in axes) else []


def _fft(t: torch.Tensor, n: Optional[int] = None, dim: int = -1, norm: Optional[str] = None) -> torch.Tensor:
    """`torch.fft.fft` as a matrix product: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _splits_complex(n, t.size(dim)):
            return _dft(t, n, dim, norm, inverse=False, one_sided=False)
    return torch.fft.fft(t, n, dim, norm)


def _fft2(
    t: torch.Tensor, s: Optional[List[int]] = None, dim: Optional[List[int]] = None, norm: Optional[str] = None
) -> torch.Tensor:
    """`torch.fft.fft2` as matrix products: TensorRT has no layer for it."""
    dim = [-2, -1] if dim is None else dim
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _short_axes(t, s, dim):
            return _dftn(t, _short_axes(t, s, dim), norm, inverse=False, one_sided=False)
    return torch.fft.fft2(t, s, dim, norm)


def _fftn(
    t: torch.Tensor, s: Optional[List[int]] = None, dim: Optional[List[int]] = None, norm: Optional[str] = None
) -> torch.Tensor:
    """`torch.fft.fftn` as matrix products: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _short_axes(t, s, dim):
            return _dftn(t, _short_axes(t, s, dim), norm, inverse=False, one_sided=False)
    return torch.fft.fftn(t, s, dim, norm)


def _ifft(t: torch.Tensor, n: Optional[int] = None, dim: int = -1, norm: Optional[str] = None) -> torch.Tensor:
    """`torch.fft.ifft` as a matrix product: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _splits_complex(n, t.size(dim)):
            if t.is_complex():
                return _dft(t, n, dim, norm, inverse=True, one_sided=False)
            # PyTorch conjugates the forward transform of a real input, which decides the signs of zeros.
            swapped = norm if norm == "ortho" else "backward" if norm == "forward" else "forward"
            return _dft(t, n, dim, swapped, inverse=False, one_sided=False).conj()
    return torch.fft.ifft(t, n, dim, norm)


def _ifft2(
    t: torch.Tensor, s: Optional[List[int]] = None, dim: Optional[List[int]] = None, norm: Optional[str] = None
) -> torch.Tensor:
    """`torch.fft.ifft2` as matrix products: TensorRT has no layer for it."""
    dim = [-2, -1] if dim is None else dim
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _short_axes(t, s, dim):
            return _dftn(t, _short_axes(t, s, dim), norm, inverse=True, one_sided=False)
    return torch.fft.ifft2(t, s, dim, norm)


def _ifftn(
    t: torch.Tensor, s: Optional[List[int]] = None, dim: Optional[List[int]] = None, norm: Optional[str] = None
) -> torch.Tensor:
    """`torch.fft.ifftn` as matrix products: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _short_axes(t, s, dim):
            return _dftn(t, _short_axes(t, s, dim), norm, inverse=True, one_sided=False)
    return torch.fft.ifftn(t, s, dim, norm)


def _rfft(t: torch.Tensor, n: Optional[int] = None, dim: int = -1, norm: Optional[str] = None) -> torch.Tensor:
    """`torch.fft.rfft` as a matrix product: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _splits_complex(n, t.size(dim)):
            return _dft(t, n, dim, norm, inverse=False, one_sided=True)
    return torch.fft.rfft(t, n, dim, norm)


def _rfft2(
    t: torch.Tensor, s: Optional[List[int]] = None, dim: Optional[List[int]] = None, norm: Optional[str] = None
) -> torch.Tensor:
    """`torch.fft.rfft2` as matrix products: TensorRT has no layer for it."""
    dim = [-2, -1] if dim is None else dim
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _short_axes(t, s, dim):
            return _dftn(t, _short_axes(t, s, dim), norm, inverse=False, one_sided=True)
    return torch.fft.rfft2(t, s, dim, norm)


def _rfftn(
    t: torch.Tensor, s: Optional[List[int]] = None, dim: Optional[List[int]] = None, norm: Optional[str] = None
) -> torch.Tensor:
    """`torch.fft.rfftn` as matrix products: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _short_axes(t, s, dim):
            return _dftn(t, _short_axes(t, s, dim), norm, inverse=False, one_sided=True)
    return torch.fft.rfftn(t, s, dim, norm)


def _irfft(t: torch.Tensor, n: Optional[int] = None, dim: int = -1, norm: Optional[str] = None) -> torch.Tensor:
    """`torch.fft.irfft` as a matrix product: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _splits_complex(n, t.size(dim)):
            return _dft(t, n, dim, norm, inverse=True, one_sided=True)
    return torch.fft.irfft(t, n, dim, norm)


def _irfft2(
    t: torch.Tensor, s: Optional[List[int]] = None, dim: Optional[List[int]] = None, norm: Optional[str] = None
) -> torch.Tensor:
    """`torch.fft.irfft2` as matrix products: TensorRT has no layer for it."""
    dim = [-2, -1] if dim is None else dim
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _short_axes(t, s, dim):
            return _dftn(t, _short_axes(t, s, dim), norm, inverse=True, one_sided=True)
    return torch.fft.irfft2(t, s, dim, norm)


def _irfftn(
    t: torch.Tensor, s: Optional[List[int]] = None, dim: Optional[List[int]] = None, norm: Optional[str] = None
) -> torch.Tensor:
    """`torch.fft.irfftn` as matrix products: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _short_axes(t, s, dim):
            return _dftn(t, _short_axes(t, s, dim), norm, inverse=True, one_sided=True)
    return torch.fft.irfftn(t, s, dim, norm)
