"""Packed sequences, each of which attends only to itself."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor, offsets: Tensor) -> Tensor:
        bias = torch.full([x.size(0), x.size(0)], -100.0, device=x.device)
        bounds = offsets.tolist()
        for i in range(1, len(bounds)):
            bias[bounds[i - 1] : bounds[i], bounds[i - 1] : bounds[i]] = 0.0
        return (x @ x.t() + bias).softmax(-1) @ x


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(12, 8) / 2, torch.tensor([0, 3, 7, 12])


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(12, 8) / 2, torch.tensor([0, 5, 6, 12]))]
