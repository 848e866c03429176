"""The divisor is known to be an int only from __init__; the dividend is negative."""

import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.levels = nn.ModuleList([nn.ReLU(), nn.ReLU()])
        self.multiple = 2 ** len(self.levels)

    def missing(self, x) -> int:
        return -x.size(1) % self.multiple

    def forward(self, x):
        return F.pad(x, (0, self.missing(x)))


def inputs():
    return (torch.randn(2, 11),)
