"""One element of each row, with a dynamic batch."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return x[torch.arange(x.size(0)), x.argmax(1)]


def inputs(n=6):
    return (torch.randn(n, 4),)
