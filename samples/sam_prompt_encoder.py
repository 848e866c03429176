"""A recipe for Segment Anything's prompt encoder, with random weights, given labelled points and boxes.

trt-codemod verify samples/sam_prompt_encoder.py segment_anything/
"""

import torch
from segment_anything.modeling import PromptEncoder
from torch import nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = PromptEncoder(
            embed_dim=256, image_embedding_size=(64, 64), input_image_size=(1024, 1024), mask_in_chans=16
        )

    def forward(
        self, points: torch.Tensor, labels: torch.Tensor, boxes: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        sparse, dense = self.encoder((points, labels), boxes, None)
        return sparse, dense


def inputs() -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    # Foreground, background and padding take different embeddings, so every draw has all three.
    labels = torch.tensor([1, 0, -1, 1, 0, 1, -1, 0], dtype=torch.int32)[torch.randperm(8)].reshape(2, 4)
    return torch.rand(2, 4, 2) * 1024, labels, torch.rand(2, 4) * 1024
