"""torch.chunk with keywords and a negative dim; 10 splits as 4+4+2."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        a, b, c = torch.chunk(x.tanh(), chunks=3, dim=-1)
        return a * b, c


def inputs():
    return (torch.randn(2, 10),)
