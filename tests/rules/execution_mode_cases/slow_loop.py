"""A recurrence that writes one step at a time."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        out = torch.zeros_like(x)
        h = x[:, 0]
        for t in range(x.size(1)):
            h = torch.tanh(h + x[:, t])
            out[:, t] = h
        return out


def inputs(n=6):
    return (torch.randn(16, n, 256),)
