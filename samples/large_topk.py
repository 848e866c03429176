"""Keeps the best 4000 of a detector's scores."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, scores: Tensor) -> Tensor:
        return scores.topk(4000, dim=1).values


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 5000),)
