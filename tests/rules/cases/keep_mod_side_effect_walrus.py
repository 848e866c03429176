"""Operands with side effects, one a walrus, must run once and in order."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def tick(self) -> int:
        self.calls += 1
        return self.calls

    def forward(self, x):
        n = x.size(0)
        slot = self.tick() % 3
        rest = (n := n + 2) % 4
        return x * slot + rest + n


def inputs():
    return (torch.randn(5),)
