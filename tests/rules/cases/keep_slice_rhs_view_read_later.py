"""The right-hand side is a named view of the target and is read after a later write."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        y = x.clone()
        tail = y[:, 2:]
        y[:, :2] = tail
        y[:, 2:] = x[:, :2]
        return y, tail


def inputs():
    return (torch.randn(3, 4),)
