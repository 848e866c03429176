"""Keeps the best scores."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, scores: Tensor) -> Tensor:
        return scores.sigmoid().sort(dim=1, descending=True)[0][:, :50]


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 5000),)
