"""Boolean-mask writes (as in SAM point prompts). Needs torch.where: the NaN row must come out clean."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.mark = nn.Embedding(1, 4)

    def forward(self, x, tag):
        emb = x.cos()
        emb[tag == -1] = 0.0
        emb[tag == 1] += self.mark.weight
        return emb


def inputs():
    return (
        torch.randn(1, 3, 4) + torch.tensor([0.0, 0.0, float("nan")]).view(1, 3, 1),
        torch.tensor([[1, 0, -1]]),
    )
