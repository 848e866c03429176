"""Gives each of four heads a copy of the mask."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, mask: Tensor) -> Tensor:
        return mask.repeat_interleave(4, dim=0, output_size=mask.shape[0] * 4) * 2


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 20, 8),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 12, 8),), (torch.randn(5, 33, 8),)]
