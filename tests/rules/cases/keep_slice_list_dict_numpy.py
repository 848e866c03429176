"""List (changing length), dict and ndarray targets; the ndarray shares memory with a tensor."""

import numpy as np
import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        feats = [x, x * 2, x * 3]
        feats[0:2] = [x - 1]
        feats[1] = feats[1].abs()
        table = {}
        table[0] = x
        y = x.clone()
        arr = y.numpy()
        arr[:, :2] = np.ones((3, 2))
        return torch.stack(feats), table[0], y


def inputs():
    return (torch.randn(3, 4),)
