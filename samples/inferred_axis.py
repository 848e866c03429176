"""Turns the tokens of an image back into a feature map."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(4, 8, 7, stride=4, padding=3)
        self.conv = nn.Conv2d(8, 8, 3, stride=2, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.patches(x)
        batch, _, height, width = x.shape
        tokens = x.flatten(2).transpose(1, 2).softmax(-1)
        image = tokens.reshape(batch, height, width, -1)
        result: Tensor = self.conv(image.permute(0, 3, 1, 2))
        return result


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(3, 4, 32, 48),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 4, 16, 32),), (torch.randn(5, 4, 48, 64),)]
