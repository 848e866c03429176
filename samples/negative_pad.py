"""Shifts an image up and to the left."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.pad(x, [-2, 2, -1, 1]).relu()


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(1, 2, 6, 8),)
