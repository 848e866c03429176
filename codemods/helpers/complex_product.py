"""Complex numbers held as pairs of reals."""

import torch

from trt_codemod.codemods.helpers.capture import _route


def _complex_product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Multiply complex numbers that are held as pairs on the last axis: TensorRT has no complex dtype."""
    if _route() == "eager":
        return torch.view_as_real(torch.view_as_complex(a) * torch.view_as_complex(b))
    a_real, a_imag = a.select(a.dim() - 1, 0), a.select(a.dim() - 1, 1)
    b_real, b_imag = b.select(b.dim() - 1, 0), b.select(b.dim() - 1, 1)
    real = a_real * b_real - a_imag * b_imag
    return torch.stack([real, a_real * b_imag + a_imag * b_real], real.dim())


def _polar_pairs(length: torch.Tensor, angle: torch.Tensor) -> torch.Tensor:
    """`torch.polar` as pairs on a last axis: TensorRT has no complex dtype."""
    if _route() == "eager":
        return torch.view_as_real(torch.polar(length, angle))
    real = length * angle.cos()
    return torch.stack([real, length * angle.sin()], real.dim())
