"""Subtracts a mean, in the dtype of the image."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.rand(1, 3, 1, 1))

    def forward(self, image: Tensor) -> Tensor:
        return image - self.mean.type_as(image)


def inputs() -> tuple[Tensor, ...]:
    return (torch.rand(2, 3, 8, 8),)
