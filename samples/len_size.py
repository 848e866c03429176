"""A class token in front of each sequence of the batch."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.token = nn.Parameter(torch.randn(1, 1, 8))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.token.expand(len(x), -1, -1), x], 1)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 6, 8),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 6, 8),), (torch.randn(5, 6, 8),)]
