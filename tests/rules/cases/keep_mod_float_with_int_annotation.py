"""The annotation says int, the caller passes floats; a - b*(a//b) rounds differently."""

import torch
from torch import nn


def wrap(a: int, b: int) -> int:
    return a % b


class Model(nn.Module):
    def forward(self, x):
        return x.double() * wrap(1e17, 0.3), x * wrap(5.0, float("inf"))


def inputs():
    return (torch.randn(3),)
