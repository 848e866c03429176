"""Turns pixels into rays with the inverse of a camera matrix."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, camera: Tensor, pixels: Tensor) -> Tensor:
        rays: Tensor = torch.linalg.inv(camera) @ pixels
        return rays


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(4, 3, 3) * 0.3 + 2 * torch.eye(3), torch.randn(4, 3, 5)
