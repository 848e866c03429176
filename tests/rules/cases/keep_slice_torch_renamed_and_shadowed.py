"""torch is imported as th, and the name `torch` is a local tensor."""

import torch as th
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        torch = x.abs()
        y = th.zeros_like(x)
        y[:, :2] = torch[:, 2:]
        return y


def inputs():
    return (th.randn(3, 4),)
