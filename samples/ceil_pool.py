"""An image pyramid that keeps the last row and column of an odd size."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convs = nn.ModuleList([nn.Conv2d(3, width, 3, padding=1) for width in (3, 8, 16, 32, 64, 128)])
        self.pool = nn.AvgPool2d(2, 2, ceil_mode=True, count_include_pad=False)

    def forward(self, x: Tensor) -> list[Tensor]:
        levels: list[Tensor] = []
        for conv in self.convs:
            half = self.pool(conv(x))
            levels.append(self.pool(half))
        return levels


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 3, 32, 48),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 3, 17, 21),), (torch.randn(4, 3, 45, 63),)]
