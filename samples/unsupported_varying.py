"""Scales each position by the bucket that it falls into, for sequences of any length."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.edges = nn.Buffer(torch.tensor([0.5, 2.5, 6.5]))

    def forward(self, x: Tensor) -> Tensor:
        steps = torch.arange(x.size(1), device=x.device).float()
        return x * torch.searchsorted(self.edges, steps).unsqueeze(1)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 6, 8),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(3, 6, 8),), (torch.randn(3, 11, 8),)]
