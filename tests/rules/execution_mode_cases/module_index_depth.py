"""A parent lowers the depth of its child."""

import torch
from torch import nn


class Enc(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.depth = depth
        self.layers = nn.ModuleList([nn.Linear(4, 4) for _ in range(depth)])

    def forward(self, x):
        for i in range(self.depth):
            x = self.layers[i](x)
        return x


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.e = Enc(4)
        self.e.depth = 2  # keep the checkpoint, use the first two blocks

    def forward(self, x):
        return self.e(x)


def inputs(n=6):
    return (torch.randn(2, n, 4),)
