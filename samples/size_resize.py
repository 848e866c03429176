"""A decoder resizes its features to the size of the image."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(4, 4, 3, 2)

    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(self.conv(x), size=x.shape[2:], mode="bilinear")


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 4, 12, 18),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(3, 4, 9, 11),), (torch.randn(5, 4, 23, 31),)]
