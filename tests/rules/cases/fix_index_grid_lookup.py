"""Adjacent 2-D index tensors after a leading slice."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, img, xy):
        col = xy[..., 0].long().clamp(0, img.size(2) - 1)
        row = xy[..., 1].long().clamp(0, img.size(1) - 1)
        return img[:, row, col]


def inputs():
    return (
        torch.randn(3, 5, 7),
        torch.rand(2, 4, 2) * 8,
    )
