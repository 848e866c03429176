"""Negative indices are legal in assignment but not in index_copy; a masked value is packed, not aligned."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x, idx):
        y = torch.zeros(3, 5)
        y[:, idx] = x[:, :2]
        z = torch.zeros(3, 4)
        m = idx.new_tensor([1, 0, 0, 1]) > 0
        z[:, m] = x[:, :2]
        return y, z


def inputs():
    return (
        torch.randn(3, 4),
        torch.tensor([-1, 1]),
    )
