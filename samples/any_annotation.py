"""Scales by a size whose annotation is there to quiet a type checker."""

from typing import Any

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, tokens: Tensor) -> Tensor:
        count: Any = tokens.size(1)
        return torch.div(tokens.sum(1), count)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 6, 8),)
