"""A mask that broadcasts."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x, t):
        valid = x.sum(1, keepdim=True) > 0
        return x.masked_select(valid).mean()


def inputs(n=6):
    return (
        torch.randn(2, 3, n, 5),
        torch.randn(2, 3, n, 5),
    )
