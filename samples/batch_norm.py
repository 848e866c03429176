"""Frozen batch norm between two convolutions, as in a detector's backbone."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(64, 64, 3, padding=1, bias=False)
        self.second = nn.Conv2d(64, 64, 3, padding=1, bias=False)
        self.mean = nn.Buffer(torch.randn(64))
        self.variance = nn.Buffer(torch.rand(64) + 0.5)
        self.weight = nn.Parameter(torch.randn(64))
        self.bias = nn.Parameter(torch.randn(64))

    def forward(self, features: Tensor) -> Tensor:
        features = F.batch_norm(self.first(features), self.mean, self.variance, self.weight, self.bias)
        result: Tensor = self.second(features)
        return result


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(1, 64, 56, 56),)
