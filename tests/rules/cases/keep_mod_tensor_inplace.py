"""%= on a tensor writes to the caller; the name looks like an int."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, n):
        n %= 4
        return n + 1


def inputs():
    return (torch.tensor([5, -3, 8]),)
