"""Wraps negative angles."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        angle = x * 2.0
        low = angle < 0
        angle[low] = angle[low] + 6.25
        return angle


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(4, 8),)
