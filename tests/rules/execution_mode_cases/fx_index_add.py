"""`index_add` under torch.fx."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.l = nn.Linear(4, 4)

    def forward(self, x, e):
        m = self.l(x)[e[0]]
        return torch.zeros_like(x).index_add(0, e[1], m.float())


def inputs(n=6):
    return (
        torch.randn(n, 4),
        torch.randint(0, n, (2, 2 * n)),
    )
