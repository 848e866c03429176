"""Hoisting % out of `and` or a comprehension filter divides by zero."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        n = x.size(0)
        every = n - 6
        hit = every > 0 and n % every == 0
        fits = [d for d in range(n) if d and n % d == 0]
        return x * len(fits) + int(hit)


def inputs():
    return (torch.randn(6),)
