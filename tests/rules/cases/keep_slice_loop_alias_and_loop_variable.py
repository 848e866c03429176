"""An alias made below the write reaches it by the back edge; loop variables are views."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        y = x.clone()
        seen = []
        for _ in range(3):
            y[:, :1] = y[:, :1] + 1
            seen.append(y)
        z = x * 2
        for row in z:
            row[:2] = row[:2] * 0
        return torch.stack(seen), z


def inputs():
    return (torch.randn(3, 4),)
