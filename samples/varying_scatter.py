"""Sums the messages that reach each of eight nodes."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, messages: Tensor, targets: Tensor) -> Tensor:
        index = targets.unsqueeze(1).expand_as(messages)
        return messages.new_zeros([8, 4]).scatter_add(0, index, messages)


def edges(count: int) -> tuple[Tensor, ...]:
    return torch.randn(count, 4), torch.randint(8, [count])


def inputs() -> tuple[Tensor, ...]:
    return edges(5)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [edges(12), edges(9)]
