"""Weighs the samples along a ray by the light that reaches them."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, density: Tensor) -> Tensor:
        alpha = density.sigmoid()
        return alpha * torch.cumprod(1 - alpha, dim=-1)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 6, 8),)
