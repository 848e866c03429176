"""Splits the channels into two heads, and moves those into the batch."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, tokens: Tensor) -> Tensor:
        heads = torch.unflatten(tokens, -1, (2, 4)).transpose(1, 2)
        return heads.reshape(heads.size(0) * 2, heads.size(2), 4) * 2


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 20, 8),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 12, 8),), (torch.randn(5, 33, 8),)]
