"""Picks one column of each listed image, counting some from the end."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor, image: Tensor, column: Tensor) -> Tensor:
        return x[image, :, column] * 2


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(2, 3, 4), torch.tensor([1, -2]), torch.tensor([-1, 2])
