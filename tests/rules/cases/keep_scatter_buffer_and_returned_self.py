"""index_add_ on a buffer, on a temporary view, and with its result (the same tensor) kept."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("hist", torch.zeros(4))

    def forward(self, x, idx):
        self.hist.index_add_(0, idx, x)
        y = torch.zeros(2, 2)
        y.view(-1).index_add_(0, idx, x)
        z = torch.zeros(4)
        same = z.index_add_(0, idx, x)
        same.mul_(2)
        return self.hist.clone(), y, z


def inputs():
    return (
        torch.randn(3),
        torch.tensor([0, 3, 0]),
    )
