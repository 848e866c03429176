"""Target is fresh only if you follow self.enc.encode() into another class; += broadcasts."""

import torch
from torch import nn


class Fourier(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("basis", torch.randn(2, 4))

    def encode(self, xy):
        phase = xy @ self.basis
        return torch.cat([phase.sin(), phase.cos()], dim=-1)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.enc = Fourier()
        self.first = nn.Embedding(1, 8)
        self.second = nn.Embedding(1, 8)

    def forward(self, corners):
        feat = self.enc.encode(corners)
        feat[:, 0, :] += self.first.weight
        feat[:, 1, :] += self.second.weight
        return feat


def inputs():
    return (torch.randn(3, 2, 2),)
