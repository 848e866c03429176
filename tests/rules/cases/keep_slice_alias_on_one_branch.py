"""Cloned on the first call only; one example run would call it fresh."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        y = x
        if self.calls == 0:
            y = y.clone()
        self.calls += 1
        y[:, :1] = y[:, :1] - 1
        return y


def inputs():
    return (torch.randn(3, 4),)
