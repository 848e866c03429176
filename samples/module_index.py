"""Gives each token a head of its own."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self, count: int = 3) -> None:
        super().__init__()
        self.count = count
        self.heads = nn.ModuleList([nn.Linear(8, 4) for _ in range(count)])

    def forward(self, tokens: Tensor) -> Tensor:
        outputs = []
        for i in range(self.count):
            outputs.append(self.heads[i](tokens[:, i]))
        return torch.stack(outputs, dim=1)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 3, 8),)
