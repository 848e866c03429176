"""Reads a volume at a list of points."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, volume: Tensor, points: Tensor) -> Tensor:
        grid = points.tanh().reshape(points.size(0), 1, 1, -1, 3)
        return F.grid_sample(volume, grid, align_corners=True)


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(2, 2, 4, 5, 6), torch.randn(2, 7, 3)
