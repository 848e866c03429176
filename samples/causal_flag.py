"""A decoder whose attention is causal unless it gets a single token."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(x, x, x + 1, is_causal=x.shape[2] > 1)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 2, 16, 8),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 2, length, 8),) for length in (16, 8, 24)]
