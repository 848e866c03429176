"""Per-column rescale of a clone; integer index drops the axis."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, pts):
        unit = pts.clone()
        unit[:, :, 0] = unit[:, :, 0] / 640
        unit[:, :, 1] = unit[:, :, 1] / 480
        return unit.sin()


def inputs():
    return (torch.randn(2, 5, 2),)
