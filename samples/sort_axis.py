"""Puts tokens in the order of their scores."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, tokens: Tensor, scores: Tensor) -> Tensor:
        ranked, order = torch.sort(scores)
        return tokens[order] * ranked.unsqueeze(1)


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(12, 8), torch.randn(12)
