"""A star import hides builtins."""

import torch
from torch import *  # noqa: F403
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        y = x.clone()
        y[:, :2] = x[:, 2:4]
        return y


def inputs(n=6):
    return (torch.randn(2, n, 4),)
