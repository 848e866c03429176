"""An inverse, which autocast keeps in float32."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.l = nn.Linear(4, 4)

    def forward(self, x):
        a = self.l(x[:, :4]) + 2 * torch.eye(4, dtype=torch.bfloat16)
        return torch.linalg.inv(a)


def inputs(n=6):
    return (torch.randn(2, n, 4),)
