"""Adds a learned grid of positions, resized to the image's patches."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, 8, 4, 4)
        self.positions = nn.Parameter(torch.randn(1, 8, 6, 6))

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = x.size(2) // 4 + 0.1, x.size(3) // 4 + 0.1
        grid = F.interpolate(self.positions, scale_factor=(float(rows) / 6, float(columns) / 6), mode="bicubic")
        assert int(rows) == grid.size(2)
        result: Tensor = self.patches(x) + grid
        return result


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 3, 28, 36),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 3, 16, 20),), (torch.randn(4, 3, 44, 56),)]
