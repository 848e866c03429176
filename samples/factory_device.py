"""Looks up an embedding for the distance between every two positions."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor, table: Tensor) -> Tensor:
        length = x.size(0)
        rows = torch.arange(length)[:, None]
        columns = torch.arange(length)[None, :]
        scores = x + table[rows - columns + (length - 1)].sum(1)
        # This stays in PyTorch, so the compiler runs the trace to find the shapes at the engine's edge.
        return scores.logsumexp(1)


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(4, 6), torch.randn(7, 6)
