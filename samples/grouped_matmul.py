"""Four experts, each for a run of tokens."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.experts = nn.Parameter(torch.randn(4, 16, 8))

    def forward(self, tokens: Tensor) -> Tensor:
        chosen = tokens[:, :4].argmax(1, keepdim=True)
        ends = (chosen <= torch.arange(4, device=tokens.device)).float().sum(0).int()
        return torch._grouped_mm(tokens, self.experts, offs=ends)


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(24, 16),)
