"""Averages rows by segment."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, base: Tensor, segment: Tensor, rows: Tensor) -> Tensor:
        index = segment.unsqueeze(1).expand_as(rows)
        return base.scatter_reduce(0, index, rows, "mean")


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(4, 3), torch.tensor([3, 3, 0, 1, 0]), torch.randn(5, 3)
