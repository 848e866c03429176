"""An inverse whose size varies."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, a):
        return torch.linalg.inv(a @ a.t() + torch.eye(a.size(0)))


def inputs(n=6):
    return (torch.randn(n, 4),)
