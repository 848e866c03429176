"""Weights each value by how many positive ones it follows."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * (x > 0).cumsum(1).float()


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 8),)
