"""Places feature columns on a canvas."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, features: Tensor, cells: Tensor) -> Tensor:
        canvas = features.new_zeros(4, 32)
        canvas[:, cells.long()] = features.t()
        return canvas.view(4, 4, 8) * 2


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(5, 4), torch.tensor([3, 9, 0, -1, 17])
