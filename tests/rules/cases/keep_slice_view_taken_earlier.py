"""A view made before the write is read after it."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        y = x + 1
        flat = y.view(-1)
        y[:, :2] = x[:, 2:]
        return flat


def inputs():
    return (torch.randn(3, 4),)
