"""Indices pair up; the arange does not cover the batch; an int next to a tensor index differs from NumPy."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x, j):
        return x[j, :, j], x[torch.arange(1), j], x[0, :, j]


def inputs():
    return (
        torch.randn(3, 3, 3),
        torch.tensor([2, 0, 1]),
    )
