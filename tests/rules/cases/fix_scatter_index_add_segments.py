"""Segment sum with repeated indices into a fresh tensor; alpha must survive."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, feat, seg):
        total = feat.new_zeros(4, feat.size(1))
        total.index_add_(0, seg, feat, alpha=0.5)
        return total


def inputs():
    return (
        torch.randn(6, 3),
        torch.tensor([0, 2, 2, 3, 0, 2]),
    )
