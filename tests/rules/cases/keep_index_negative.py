"""Negative indices wrap per axis; index_select rejects them and flattening mis-addresses them."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x, i, j):
        return x[i, :, j], x[:, i, j]


def inputs():
    return (
        torch.randn(4, 4, 5),
        torch.tensor([1, -1, 2]),
        torch.tensor([-1, 0, -2]),
    )
