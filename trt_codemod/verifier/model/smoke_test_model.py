"""A recipe that every route compiles. If it fails, the cause is the environment or the settings."""

import torch


# A change needs a run on every toolchain: on TensorRT-RTX 1.6, even a linear layer with a few activations can be wrong.
class Model(torch.nn.Module):
    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        count = tokens.size(1)
        return torch.div(tokens.sum(1), count)


def inputs() -> tuple[torch.Tensor]:
    return (torch.randn(2, 6, 8),)
