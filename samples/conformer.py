"""A recipe for torchaudio's Conformer with random weights, over padded batches of any size and length.

trt-codemod repair samples/conformer.py --target dynamo
"""

import torch
import torchaudio
from torch import Tensor, nn

SIZES = {"batch": range(2, 9), "frames": range(50, 401)}


def Model() -> nn.Module:
    model: nn.Module = torchaudio.models.Conformer(80, 4, 128, num_layers=2, depthwise_conv_kernel_size=31)
    return model


def inputs_for(batch: int, frames: int) -> tuple[Tensor, Tensor]:
    lengths = torch.cat([torch.tensor([frames]), torch.randint(frames // 2, frames, [batch - 1])])
    return torch.randn(batch, frames, 80), lengths


def inputs() -> tuple[Tensor, Tensor]:
    return inputs_for(4, 200)
