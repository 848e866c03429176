"""Sums the points of each frame. Every call holds one frame."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, points: Tensor, frame: Tensor) -> Tensor:
        frames = int(frame.max()) + 1
        return torch.stack([(points * (frame == n).float().unsqueeze(1)).sum(0) for n in range(frames)])


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(12, 8), torch.zeros(12, dtype=torch.int32)
