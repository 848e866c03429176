"""Puts patches back into an image."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, patches: Tensor) -> Tensor:
        return F.fold(patches.relu(), (6, 8), (2, 2), stride=(2, 2))


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 12, 12),)
