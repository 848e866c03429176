"""Keeps pixel coordinates inside an image."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, points: Tensor) -> Tensor:
        return (points * 64).int().clamp(0, 63)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randint(-20, 84, (2, 16)) / 64,)
