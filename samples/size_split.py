"""Two frames go through one encoder, and are parted again."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(4, 4, 1)

    def forward(self, x: Tensor) -> Tensor:
        first, second = self.conv(torch.cat([x, x.flip(3)])).split(x.size(0))
        result: Tensor = first * second
        return result


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 4, 12, 18),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(3, 4, 9, 11),), (torch.randn(5, 4, 23, 31),)]
