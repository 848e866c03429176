"""The first target is the source name, and the receiver of the second has a side effect."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def noisy(self, t):
        self.calls += 1
        return t * self.calls

    def forward(self, x):
        x, gate = x.chunk(2, dim=1)
        lo, hi = self.noisy(gate).chunk(2, dim=1)
        return x, gate, lo - hi


def inputs():
    return (torch.randn(2, 8),)
