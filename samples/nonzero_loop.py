"""Runs only the experts that some token has chosen."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.router = nn.Linear(8, 4)
        self.experts = nn.ModuleList(nn.Linear(8, 8) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        weights = (self.router(x) - 1).relu()
        out = torch.zeros_like(x)
        for e in weights.sum(0).nonzero().flatten().tolist():
            out = out + self.experts[e](x) * weights[:, e, None]
        return out


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(6, 8) * 2,)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(6, 8) * 9,)]
