"""Pools with indices and puts the values back, as a segmentation network does."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.pool = nn.MaxPool2d(2, return_indices=True)
        self.unpool = nn.MaxUnpool2d(2)

    def forward(self, image: Tensor) -> Tensor:
        pooled, indices = self.pool(image)
        restored: Tensor = self.unpool(pooled.tanh(), indices)
        return restored


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 3, 8, 12),)
