"""Turns the best class into a position between 0 and 1."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, scores: Tensor) -> Tensor:
        return scores.argmax(1) * 0.125 + 0.0625


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(6, 8),)
