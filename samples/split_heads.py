"""Self-attention with one projection for queries, keys and values, as in GPT-2."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.projection = nn.Linear(128, 384)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.projection(tokens).split(128, dim=2)
        query = query.view(1, 32, 4, 32).transpose(1, 2)
        key = key.view(1, 32, 4, 32).transpose(1, 2)
        value = value.view(1, 32, 4, 32).transpose(1, 2)
        return torch.matmul((query @ key.transpose(2, 3)).softmax(-1), value)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(1, 32, 128),)
