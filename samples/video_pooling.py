"""Shrinks a clip in the manner of MoViNet: parity picks the padding, and the last row and column are rescaled."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def pad_to_stride(clip: Tensor, kernel: int, stride: int) -> Tensor:
    """TensorFlow's "same" padding."""
    over = clip.size(-1) % stride
    total = max(kernel - (over if over > 0 else stride), 0)
    return F.pad(clip, (total // 2, total - total // 2, total // 2, total - total // 2))


class EdgeWeightedPool(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.pool = nn.AvgPool3d((1, 2, 2))

    def forward(self, clip: Tensor) -> Tensor:
        pooled: Tensor = self.pool(clip)
        if clip.size(-1) % 2 == 0:
            pooled[..., -1] *= 1.5
            pooled[..., -1, :] *= 1.5
        return pooled


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv3d(3, 8, (1, 3, 3), stride=(1, 2, 2))
        self.pool = EdgeWeightedPool()

    def forward(self, clip: Tensor) -> Tensor:
        pooled: Tensor = self.pool(self.stem(pad_to_stride(clip, 3, 2)).relu())
        return pooled


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(1, 3, 4, 24, 24),)
