"""Scales by the length of the input."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        scale = (x.size(1) - 1) * 0.25
        return x.relu() * scale


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 10),)
