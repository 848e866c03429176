"""Appends to a history that starts empty."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        history = torch.empty(0, device=x.device)
        history = torch.cat([history, x.relu()], 1)
        return history * 2.0


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 3, 4),)
