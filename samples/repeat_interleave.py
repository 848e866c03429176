"""Gives every prompt a copy of the image's features, and doubles each channel."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, features: Tensor, prompts: Tensor) -> Tensor:
        features = features.repeat_interleave(prompts.size(0), dim=0)
        return (features + prompts).repeat_interleave(2, dim=-1)


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(1, 6), torch.randn(3, 6)
