"""Frames an image."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.pad(x.relu(), (1, 2, 0, 1), value=0.5)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(1, 3, 6, 8),)
