"""float(), to(), contiguous(), reshape() and detach() all return the same storage here."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        y = x.float().to(x.device).contiguous().reshape(3, 4).detach()
        y[:, :2] = y[:, :2] * 3
        return y.sum(1)


def inputs():
    return (torch.randn(3, 4),)
