"""A write to a piece must reach the parent."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        y = x * 2
        left, right = y.chunk(2, dim=1)
        left[:, :1] = right[:, :1]
        right.mul_(3)
        return y


def inputs():
    return (torch.randn(2, 4),)
