"""A convolution block over speech frames."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(8, 8, 3)
        self.norm = nn.BatchNorm1d(8)

    def forward(self, frames: Tensor) -> Tensor:
        batch, length, _ = frames.shape
        features = self.conv(frames.transpose(1, 2)).reshape(batch, 8, length - 2)
        result: Tensor = self.norm(features)
        return result.relu()


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 20, 8),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 12, 8),), (torch.randn(5, 33, 8),)]
