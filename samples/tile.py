"""Repeats angles for both halves of a rotary embedding."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, angles: Tensor) -> Tensor:
        return angles.tile([2]).cos()


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(6, 4),)
