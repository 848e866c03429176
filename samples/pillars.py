"""Encodes lidar pillars and scatters them on a grid, in the manner of PointPillars, for one frame."""

import torch
from torch import Tensor, nn


class PillarEncoder(nn.Module):
    def __init__(self, channels: int, cell: float) -> None:
        super().__init__()
        self.cell = cell
        self.embed = nn.Linear(6, channels)

    def forward(self, points: Tensor, cells: Tensor) -> Tensor:
        centres = (cells.float() + 0.5) * self.cell
        offsets = torch.zeros_like(points[:, :, :2])
        offsets[:, :, 0] = points[:, :, 0] - centres[:, 1:]
        offsets[:, :, 1] = points[:, :, 1] - centres[:, :1]
        embedded: Tensor = self.embed(torch.cat([points, offsets], 2))
        return embedded.relu().max(1)[0]


class Model(nn.Module):
    def __init__(self, channels: int = 4, side: int = 8) -> None:
        super().__init__()
        self.side = side
        self.encoder = PillarEncoder(channels, cell=0.25)

    def forward(self, points: Tensor, cells: Tensor) -> Tensor:
        features: Tensor = self.encoder(points, cells)
        grid = features.new_zeros(features.size(1), self.side * self.side)
        grid[:, cells[:, 0] * self.side + cells[:, 1]] = features.t()
        return grid.view(1, -1, self.side, self.side)


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(6, 5, 4), torch.tensor([[0, 1], [2, 3], [7, 0], [4, 4], [5, 1], [1, 6]])
