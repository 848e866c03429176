"""An attention mask that is a bias object."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention.bias import causal_lower_right


class Model(nn.Module):
    def forward(self, x):
        return F.scaled_dot_product_attention(x[:, :, :2], x, x, attn_mask=causal_lower_right(2, 6))


def inputs(n=6):
    return (torch.randn(2, 2, 6, 4),)
