"""Mixes tokens by their scores, with a bias that `forward` makes in float32."""

import torch
from torch import Tensor, nn

PRECISION = "fp16"


class Model(nn.Module):
    def forward(self, scores: Tensor, values: Tensor) -> Tensor:
        bias = torch.arange(6, device=scores.device) * -0.5
        return (scores + bias).softmax(-1) @ values


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(2, 6, 6), torch.randn(2, 6, 8)
