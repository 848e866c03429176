"""Pads the width to a multiple of 6, if it is not one."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(4, 4, (1, 6), (1, 6))

    def forward(self, x: Tensor) -> Tensor:
        extra = (x.size(3) + 5) // 6 * 6 - x.size(3)
        if extra > 0:
            x = F.pad(x, (0, extra))
        result: Tensor = self.conv(x)
        return result


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 4, 12, 18),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 4, 9, 11),), (torch.randn(2, 4, 23, 31),)]
