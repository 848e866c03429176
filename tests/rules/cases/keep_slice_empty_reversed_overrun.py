"""Bounds that are reversed, past the end, -0, or an index that is -1 only at run time."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        n = x.size(1)
        zero, last = n - 5, n - 6
        a, b, c, d = x.clone(), x.clone(), x.clone(), x.clone()
        a[:, 4:2] = x[:, 4:2]
        b[:, 3:99] = x[:, :1]
        c[:, -zero:] = x * 2
        d[:, last] = x[:, 0]
        return a, b, c, d


def inputs():
    return (torch.randn(2, 5),)
