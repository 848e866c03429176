"""A write between two calls of `set_grad_enabled`."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.l = nn.Linear(4, 4)

    def forward(self, x):
        y = self.l(x)
        torch.set_grad_enabled(False)
        y[:, 0] = 0
        torch.set_grad_enabled(True)
        return y + x


def inputs(n=6):
    return (torch.randn(2, n, 4),)
