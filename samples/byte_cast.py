"""Rounds an image to 8 bits, as saving it would."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, image: Tensor) -> Tensor:
        pixels = (image * 255.0).to(torch.uint8)
        return pixels.float() / 255.0


def inputs() -> tuple[Tensor, ...]:
    return (torch.rand(1, 3, 4, 4),)
