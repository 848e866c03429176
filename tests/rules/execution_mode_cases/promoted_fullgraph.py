"""An int mask becomes an attention bias."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        m = (x > 0).long()
        return x + (1.0 - m) * -10000.0


def inputs(n=6):
    return (torch.randn(2, n, 4),)
