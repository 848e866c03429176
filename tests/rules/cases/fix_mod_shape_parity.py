"""Shape parity picks a branch (as in MoViNet)."""

import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        odd = x.shape[-1] % 2 != 0
        if odd:
            x = F.pad(x, (0, 1))
        return F.avg_pool1d(x, 2)


def inputs():
    return (torch.randn(2, 3, 9),)
