"""Centres values on the mean of the positive ones."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x - x[x > 0].mean()


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(16),)
