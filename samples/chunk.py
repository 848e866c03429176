"""A gated unit."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        value, gate, shift = x.chunk(3, dim=-1)
        return value * gate.sigmoid() + shift


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(1, 5, 12),)
