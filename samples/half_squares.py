"""RMSNorm without a cast to float32, over activations with one outlying channel."""

import torch
from torch import Tensor, nn

PRECISION = "fp16"


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        variance = x.pow(2).mean(-1, keepdim=True)
        return x * torch.rsqrt(variance + 1e-6)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 16, 64) * 40 + 900 * (torch.arange(64) == 5),)
