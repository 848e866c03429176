"""Decodes boxes in place, as detection heads do."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        boxes = x.sigmoid()
        boxes[:, :, :2] = boxes[:, :, :2] * 2 - 0.5
        boxes[:, :, 2:4] *= 4
        boxes[:, 0, 6:] = 0.0
        return boxes


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(1, 5, 8),)
