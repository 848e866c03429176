"""Scales a flow field by the size of the image, and adds the width as a feature."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        size = torch.tensor([x.size(3), x.size(2)], device=x.device)
        width = torch.full([1], x.size(3), device=x.device)
        return x[:, :2] / size.float().reshape(2, 1, 1) + width.float()


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 4, 12, 18),)


def input_sets() -> list[tuple[Tensor, ...]]:
    return [(torch.randn(2, 4, 9, 11),), (torch.randn(2, 4, 23, 31),)]
