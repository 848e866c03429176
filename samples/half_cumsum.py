"""Embeds how far each step has come."""

import torch
from torch import Tensor, nn

PRECISION = "fp16"


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(8, 8)

    def forward(self, steps: Tensor) -> Tensor:
        result: Tensor = self.embed(steps.cumsum(1))
        return result


def inputs() -> tuple[Tensor, ...]:
    return (torch.rand(2, 6, 8),)
