"""Takes the power spectrum of each row."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, signal: Tensor) -> Tensor:
        power: Tensor = torch.fft.rfft(signal).abs() ** 2
        return power


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 6, 16),)
