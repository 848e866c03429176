"""Flips the values outside two bands."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        inside = (x > -0.5) * (x < 0.5)
        kept = inside + (x > 1.5)
        return torch.where(kept, x, -x)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(4, 8),)
