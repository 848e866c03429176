"""The base-class method returns a fresh tensor; the override returns its argument."""

import torch
from torch import nn


class Base(nn.Module):
    def prepare(self, x):
        return x.clone()

    def forward(self, x):
        y = self.prepare(x)
        y[:, :1] = y[:, :1] + 1
        return y


class Lazy(Base):
    def prepare(self, x):
        return x


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.stage = Lazy()

    def forward(self, x):
        return self.stage(x)


def inputs():
    return (torch.randn(3, 4),)
