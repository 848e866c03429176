"""Refuses a scale of zero before it divides."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor, scale: Tensor) -> Tensor:
        if (scale == 0).any():
            raise ValueError("a scale is zero")
        return x / scale


def inputs() -> tuple[Tensor, ...]:
    return (
        torch.randn(3, 6, 8),
        torch.rand(8) + 0.5,
    )
