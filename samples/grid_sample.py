"""Warps an image along a grid."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, image: Tensor, grid: Tensor) -> Tensor:
        return F.grid_sample(image, grid.tanh(), align_corners=False)


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(2, 3, 8, 12), torch.randn(2, 5, 6, 2)
