"""Eight queries attend to a longer memory."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, query: Tensor, memory: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(query * 2, memory, memory + 1)


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(1, 2, 8, 8), torch.randn(1, 2, 16, 8)
