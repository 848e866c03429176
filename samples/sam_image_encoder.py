"""A recipe for Segment Anything's vit_b image encoder, with random weights.

trt-codemod verify samples/sam_image_encoder.py segment_anything/ --target script
"""

import torch
from segment_anything import sam_model_registry
from torch import nn


def Model() -> nn.Module:
    encoder: nn.Module = sam_model_registry["vit_b"]().image_encoder
    for name, parameter in encoder.named_parameters():
        # These start at zero, which would hide a fault in the code that indexes them.
        if "rel_pos" in name or "pos_embed" in name:
            nn.init.normal_(parameter, std=0.02)
    return encoder


def inputs() -> tuple[torch.Tensor]:
    return (torch.randn(1, 3, 1024, 1024),)
