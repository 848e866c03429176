"""Turns lengths into offsets."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, lengths: Tensor) -> Tensor:
        return lengths.long().cumsum(1)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randint(2**24, 2**25, (2, 7)),)
