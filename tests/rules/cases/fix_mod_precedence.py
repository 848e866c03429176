"""% between * and //, where lost parentheses change the answer."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        shift = 3 * x.size(1) % 4 * 5 // 2
        back = 9 - (x.size(0) + 9) % 5
        return torch.roll(x, shift - back, 1)


def inputs():
    return (torch.randn(2, 7),)
