"""chunk(4) of 6 gives three pieces; of an empty axis it gives four."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        a, b, c = x.chunk(4, 1)
        parts = x.chunk(4, 1)
        none = x[:, :0].chunk(4, 1)
        return a + b + c, parts[-1] * len(parts) * len(none)


def inputs():
    return (torch.randn(2, 6),)
