"""Causal attention over prompts that are padded on the left, so the first queries have no key."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor, allowed: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(x, x, x + 1, attn_mask=allowed)


def inputs() -> tuple[Tensor, ...]:
    causal = torch.ones(2, 1, 16, 16, dtype=torch.bool).tril()
    return torch.randn(2, 2, 16, 8), causal & (torch.arange(16) >= 5)
