"""Reads the sizes out of boxes."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, boxes: Tensor) -> Tensor:
        return boxes[..., 2:4].exp()


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(1, 5, 8),)
