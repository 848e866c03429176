"""Assignment casts to the target dtype and cat promotes; += rounds once, after adding."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, pix):
        whole = pix.clone()
        whole[:, :1] = whole[:, :1] / 3
        half = torch.ones(2, 2, dtype=torch.float16)
        half[:, :1] += torch.full((2, 1), 2.0**-11 + 2.0**-23)
        return whole, half


def inputs():
    return (torch.tensor([[10, 20], [31, 47]]),)
