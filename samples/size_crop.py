"""Doubles a small map, and crops it to the size of the pooled image."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Conv2d(4, 4, 3, stride=2, padding=1)
        self.mix = nn.Conv2d(8, 4, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        skip = F.max_pool2d(x, 2, ceil_mode=True)
        doubled = F.interpolate(self.down(self.down(x)), scale_factor=2.0)
        cropped = doubled[:, :, : skip.size(2), : skip.size(3)]
        result: Tensor = self.mix(torch.cat([cropped, skip], 1))
        return result


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 4, 24, 32),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 4, 16, 20),), (torch.randn(5, 4, 40, 48),)]
