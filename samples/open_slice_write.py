"""Scales the last columns of each box, and every other row, in place."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        boxes = x.sigmoid()
        boxes[:, :, 2:] = boxes[:, :, 2:] * 4
        boxes[:, ::2] *= 0.5
        return boxes


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 5, 8),)
