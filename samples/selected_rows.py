"""Each expert runs on the tokens that have chosen it."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.router = nn.Linear(8, 4)
        self.experts = nn.ModuleList(nn.Linear(8, 8) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        share, choice = self.router(x).softmax(-1).topk(2)
        out = torch.zeros_like(x)
        for e, expert in enumerate(self.experts):
            rows, slots = torch.where(choice == e)
            out.index_add_(0, rows, expert(x[rows]) * share[rows, slots].unsqueeze(1))
        return out


def inputs() -> tuple[Tensor, ...]:
    return (torch.randn(12, 8),)
