"""The index is a tuple of tensors."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        y = x.clone()
        idx = torch.unravel_index(x.argmax(), x.shape)
        y[idx] = 0.0
        return y


def inputs(n=6):
    return (torch.randn(n, 4),)
