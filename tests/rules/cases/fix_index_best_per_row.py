"""arange paired with argmax (as in the SAM export wrapper)."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, maps, score):
        top = score.argmax(dim=1)
        return maps[torch.arange(maps.size(0)), top, :, :].unsqueeze(1)


def inputs():
    return (
        torch.randn(3, 4, 5, 6),
        torch.randn(3, 4),
    )
