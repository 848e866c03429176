"""An in-place method on a slice under torch.fx."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.l = nn.Linear(4, 4)

    def forward(self, x):
        y = self.l(x)
        y[:, :2].mul_(2)
        return y


def inputs(n=6):
    return (torch.randn(2, n, 4),)
