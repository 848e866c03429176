"""An encoder layer over sentences that are padded on the right."""

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(32, 2, 64, batch_first=True)

    def forward(self, tokens: Tensor, padding: Tensor) -> Tensor:
        encoded: Tensor = self.layer(tokens, src_key_padding_mask=padding)
        return encoded


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(2, 16, 32) * 3, torch.arange(16) >= torch.tensor([[16], [9]])
