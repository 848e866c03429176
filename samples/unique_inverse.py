"""Weights each point by how many share its cell."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, points: Tensor) -> Tensor:
        cell = (points[:, 0] * 9).long()
        _, owner, count = torch.unique(cell, return_inverse=True, return_counts=True)
        result: Tensor = points / count[owner].float().unsqueeze(1)
        return result


def inputs() -> tuple[Tensor, ...]:
    return (torch.rand(40, 4),)
