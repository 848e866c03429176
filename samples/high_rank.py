"""Cuts a video into patches, and groups them by neighbourhood."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, video: Tensor) -> Tensor:
        patches = video.reshape(2, 2, 3, 2, 2, 2, 2, 2, 2).permute(0, 3, 6, 4, 7, 2, 1, 5, 8)
        return patches.reshape(32, 24).relu()


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(4, 3, 8, 8),)
