"""The mean of the kept tokens, where one sentence has none."""

import torch
from torch import Tensor, nn

PRECISION = "fp16"


class Model(nn.Module):
    def forward(self, tokens: Tensor, keep: Tensor) -> Tensor:
        return (tokens * keep).sum(1) / keep.sum(1).clamp(min=1e-9)


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(3, 16, 8), (torch.arange(16) < torch.tensor([[16], [9], [0]])).float()[..., None]
