"""An int tensor clamped by a size that varies."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        i = (x[:, :, 0] * 9).long().clamp(0, x.size(1) - 1)
        return x[:, :, 1].gather(1, i)


def inputs(n=6):
    return (torch.randn(2, n, 4),)
