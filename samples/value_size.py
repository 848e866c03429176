"""A padding mask that is as wide as the longest sequence."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        longest = int(lengths.max().item())
        valid = torch.arange(longest, device=lengths.device) < lengths.unsqueeze(1)
        return frames * valid.unsqueeze(2).float()


def inputs() -> tuple[Tensor, ...]:
    return (
        torch.randn(2, 9, 8),
        torch.tensor([9, 4]),
    )


def input_sets() -> list[tuple[Tensor, ...]]:
    return [
        (
            torch.randn(2, 6, 8),
            torch.tensor([3, 6]),
        ),
        (
            torch.randn(2, 14, 8),
            torch.tensor([14, 9]),
        ),
    ]
