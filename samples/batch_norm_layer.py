"""A residual block with batch norm, partly inside a `Sequential`."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(64, 64, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(64)
        self.second = nn.Sequential(nn.Conv2d(64, 64, 3, padding=1, bias=False), nn.BatchNorm2d(64))

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = features + self.second(self.norm(self.first(features)).relu())
        return result


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(1, 64, 56, 56),)
