"""Slices on two axes with computed bounds, in a staticmethod."""

import torch
from torch import nn


class Model(nn.Module):
    @staticmethod
    def slide(clip):
        k = clip.size(2) // 4
        moved = torch.zeros_like(clip)
        moved[:, 1:, :k] = clip[:, :-1, :k]
        moved[:, :-1, k : 2 * k] = clip[:, 1:, k : 2 * k]
        moved[:, :, 2 * k :] = clip[:, :, 2 * k :]
        return moved

    def forward(self, clip):
        return self.slide(clip)


def inputs():
    return (torch.randn(2, 4, 8, 3),)
