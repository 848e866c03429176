"""Self-attention over sequences of any length."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(8, 2)

    def forward(self, tokens: Tensor) -> Tensor:
        mixed: Tensor = self.attention(tokens, tokens, tokens)[0]
        return mixed


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 20, 8),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 12, 8),), (torch.randn(5, 33, 8),)]
