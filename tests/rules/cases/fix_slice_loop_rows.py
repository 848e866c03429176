"""Row-by-row fill of a local tensor in a range() loop, reading the row before."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        acc = x.new_zeros(x.shape)
        acc[0] = x[0]
        for t in range(1, x.size(0)):
            acc[t] = 0.5 * acc[t - 1] + x[t]
        return acc


def inputs():
    return (torch.randn(4, 3),)
