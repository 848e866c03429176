"""The value is evaluated before the bound, and each exactly once."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.cursor = 0

    def advance(self) -> int:
        self.cursor += 1
        return self.cursor

    def forward(self, x):
        y = x.clone()
        y[:, : self.advance()] = x[:, :1] * self.advance()
        return y


def inputs():
    return (torch.randn(2, 8),)
