"""Scales pixels down if they come as 0 to 255."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.max() > 1:
            x = x / 255
        return x.sin()


def inputs() -> tuple[Tensor, ...]:
    return (torch.rand(3, 6, 8),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.rand(3, 6, 8) * 255,)]
