"""Coordinates that bfloat16 cannot hold."""

import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.c = nn.Conv3d(3, 3, 1)

    def forward(self, v):
        f = self.c(v)
        g = f.permute(0, 2, 3, 4, 1).tanh()
        return F.grid_sample(f, g, align_corners=True)


def inputs(n=6):
    return (torch.randn(1, 3, n, 20, 300),)
