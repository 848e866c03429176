"""Pads a sequence to a multiple of the window size."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self, window: int = 7) -> None:
        super().__init__()
        self.window = window

    def forward(self, x: Tensor) -> Tensor:
        missing = -x.size(1) % self.window
        return F.pad(x.relu(), (0, missing))


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 10),)
