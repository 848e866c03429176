"""Pads a sequence that is too short."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x = x.relu()
        if x.size(1) < 16:
            x = F.pad(x, (0, 16 - x.size(1)), value=0.5)
        return x.softmax(1)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 10),)
