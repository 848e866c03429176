"""Adds each pixel's coordinate, from -1 to 1."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x + torch.linspace(-1, 1, x.size(3), device=x.device)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 4, 12, 18),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 4, 9, 11),), (torch.randn(2, 4, 23, 31),)]
