"""A float16 tensor written under bfloat16 autocast."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        y = torch.zeros_like(x)
        y[:, 1:] = x[:, :-1]
        return y


def inputs(n=6):
    return (torch.randn(2, n, 4),)
