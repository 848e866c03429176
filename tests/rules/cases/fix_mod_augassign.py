"""%= on a local int. torch.jit.script turns it into a float fmod, so the original does not even script."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        step = x.size(0) - 9
        step %= 5
        return torch.roll(x, step, 1)


def inputs():
    return (torch.randn(2, 7),)
