"""Takes the phase of a rectified signal, many of whose values are zero."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, real: Tensor, imag: Tensor) -> Tensor:
        return torch.atan2(imag.relu(), real.round())


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(3, 6, 8), torch.randn(3, 6, 8)
