"""Batch norm with a large mean, in a model that is pickled whole."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.c = nn.Conv2d(3, 3, 1)
        self.b = nn.BatchNorm2d(3)
        self.b.running_mean.fill_(100.0)
        self.b.running_var.fill_(0.1)

    def forward(self, x):
        return self.b(self.c(x) * 0.5 + 100)


def inputs(n=6):
    return (torch.randn(2, 3, n, 5),)
