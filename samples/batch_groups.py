"""A convolution whose kernel each sample scales for itself."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(6, 4, 3, 3))

    def forward(self, x: Tensor) -> Tensor:
        batch, _, height, width = x.shape
        kernels = self.weight * x.mean((2, 3)).reshape(batch, 1, 4, 1, 1)
        mixed = F.conv2d(x.reshape(1, batch * 4, height, width), kernels.flatten(0, 1), padding=1, groups=batch)
        return mixed.reshape(batch, 6, height, width)


def inputs() -> tuple[Tensor, ...]:
    return (torch.rand(3, 4, 8, 8),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.rand(2, 4, 8, 8),), (torch.rand(5, 4, 8, 8),)]
