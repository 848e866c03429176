"""Sign follows the divisor; fmod or truncating division is wrong."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        n = x.size(0)
        return x * ((2 - n) % 3) + n % -4


def inputs():
    return (torch.randn(7),)
