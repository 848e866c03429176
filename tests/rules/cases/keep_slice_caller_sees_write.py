"""A helper writes to its argument and the caller ignores the result; forward also writes to its input."""

import torch
from torch import nn


def clip_front(t: torch.Tensor):
    t[:, :2] = t[:, :2].clamp(min=0)
    return t


class Model(nn.Module):
    def forward(self, x):
        y = x * 2
        clip_front(y)
        x[:, 3:] += 1
        return y


def inputs():
    return (torch.randn(3, 4),)
