"""Pools each image of a batch of any size to one number."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean([1, 2], keepdim=True).squeeze() * 2


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 6, 8),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(5, 6, 8),)]
