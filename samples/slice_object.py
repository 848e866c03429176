"""Returns either the first mask or the others."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.several = True

    def forward(self, logits: Tensor) -> Tensor:
        if self.several:
            mask_slice = slice(1, None)
        else:
            mask_slice = slice(0, 1)
        chosen = logits[:, mask_slice]
        return chosen.sigmoid()


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(2, 4, 8),)
