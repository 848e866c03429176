"""Embeddings of unit length, from features whose norm passes 256. The first row is padding."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

PRECISION = "fp16"


class Model(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(features, dim=-1)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(8, 512) * 40 * (torch.arange(8) > 0)[:, None],)
