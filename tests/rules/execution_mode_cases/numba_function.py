"""A function that another compiler takes. Needs numba."""

import numba
import numpy as np
import torch
from torch import nn


@numba.njit
def path(v):
    p = np.zeros_like(v)
    for t in range(v.shape[1]):
        p[:, t, t % v.shape[2]] = 1
    return p


class Model(nn.Module):
    def forward(self, x):
        p = path(x.detach().numpy())
        return x * torch.from_numpy(p)


def inputs(n=6):
    return (torch.randn(2, n, 4),)
