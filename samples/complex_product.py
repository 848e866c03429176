"""Rotates pairs of features, as a rotary embedding does."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor, angle: Tensor) -> Tensor:
        return torch.view_as_real(torch.view_as_complex(x) * torch.polar(torch.ones_like(angle), angle))


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(5, 4, 2), torch.randn(5, 4)
