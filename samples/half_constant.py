"""A padding mask that is added to the logits."""

import torch
from torch import Tensor, nn

PRECISION = "fp16"


class Model(nn.Module):
    def forward(self, logits: Tensor, keep: Tensor) -> Tensor:
        return (logits + (1.0 - keep) * -1e9).softmax(-1)


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(3, 16), (torch.arange(16) < torch.tensor([[16], [9], [4]])).float()
