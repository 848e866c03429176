"""Sums rows by segment."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, rows: Tensor, segment: Tensor) -> Tensor:
        total = rows.new_zeros(8, 4)
        total.index_add_(0, segment, rows)
        return total * 2


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(5, 4), torch.tensor([3, 3, 0, 7, 0])
