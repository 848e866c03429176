"""The target is an expand() of a temporary: a write to one row shows in all rows."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        y = torch.zeros(1, 4).expand(3, 4)
        y[0, :2] = x[0, :2]
        return y + x


def inputs():
    return (torch.randn(3, 4),)
