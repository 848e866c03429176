"""Reads the last four tokens out."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.head = nn.Linear(8, 8)

    def forward(self, tokens: Tensor) -> Tensor:
        result: Tensor = self.head(tokens[:, -4:, :])
        return result


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 20, 8),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 12, 8),), (torch.randn(5, 33, 8),)]
