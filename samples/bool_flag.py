"""Drops negative values, unless told to keep all."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self, keep_all: bool = False) -> None:
        super().__init__()
        self.keep_all = keep_all

    def forward(self, x: Tensor) -> Tensor:
        keep = (x > 0) | self.keep_all
        return torch.where(keep, x, x * 0.1)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(4, 8),)
