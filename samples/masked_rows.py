"""Scatters the pillars of the first frame to a canvas."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, features: Tensor, coords: Tensor) -> Tensor:
        canvas = features.new_zeros(8, 36)
        mask = coords[:, 0] == 0
        own = coords[mask, :]
        cells = own[:, 1] * 6 + own[:, 2]
        canvas[:, cells] = features[mask, :].t()
        return canvas


def inputs() -> tuple[Tensor, ...]:
    cell = torch.randperm(72)[:20]
    return torch.randn(20, 8), torch.stack([cell // 36, cell // 6 % 6, cell % 6], 1)
