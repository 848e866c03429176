"""A paired read, exported for an old runtime."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x, t):
        return x[torch.arange(x.shape[0]), t.argmax(dim=-1)] * 2


def inputs(n=6):
    return (
        torch.randn(n, 5, 4),
        torch.randint(0, 99, (n, 5)),
    )
