"""Counts on pixels from 0 to 1, but checks."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.max() > 2:
            x = x / 255
            x = x - 0.5
        return x.sin()


def inputs() -> tuple[Tensor, ...]:
    return (torch.rand(3, 6, 8),)
