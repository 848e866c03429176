"""Folds a sequence into windows if asked to, and unfolds it again."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self, window: int = 4) -> None:
        super().__init__()
        self.window = window

    def forward(self, x: Tensor) -> Tensor:
        if self.window > 0:
            length = x.size(1)
            x = x.reshape(-1, self.window, x.size(2))
        x = x.softmax(1)
        if self.window > 0:
            x = x.reshape(-1, length, x.size(2))
        return x


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 12, 4),)
