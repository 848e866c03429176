"""One level of pyramid pooling."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(x, 3)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 4, 12, 18),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 4, 9, 11),), (torch.randn(2, 4, 23, 31),)]
