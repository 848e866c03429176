"""Attention over tokens with very large activations."""

import torch
from torch import Tensor, nn

PRECISION = "fp16"


class Model(nn.Module):
    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        scores = query @ key.transpose(-2, -1) / 8
        return scores.softmax(-1) @ value


def inputs() -> tuple[Tensor, ...]:
    tokens = torch.randn(2, 2, 32, 64) * 120
    return tokens, tokens.flip(2), torch.randn(2, 2, 32, 64)
