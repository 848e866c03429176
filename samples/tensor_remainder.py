"""Hashes ids into buckets."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, ids: Tensor) -> Tensor:
        return ids.int() % 100003


def inputs() -> tuple[Tensor, ...]:
    return (torch.randint(2**20, 2**30, (2, 8), dtype=torch.int32),)
