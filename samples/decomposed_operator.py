"""Mixes two groups of channels, each with its own matrix."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor, first: Tensor, second: Tensor) -> Tensor:
        mixing: Tensor = torch.block_diag(first, second)
        return x @ mixing


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(2, 8), torch.randn(3, 3), torch.randn(5, 5)
