"""A local name for a registered buffer; the second call reads what the first wrote."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("memory", torch.zeros(6, 3))
        self.filled = 0

    def forward(self, x):
        mem = self.memory
        at = self.filled
        mem[at : at + 2] = x
        self.filled += 2
        return mem.sum(0)


def inputs():
    return (torch.randn(2, 3),)
