"""`fold` of patches that do not overlap."""

from typing import List

import torch

from trt_codemod.codemods.helpers.capture import _route


def _fold_tiles(t: torch.Tensor, size: List[int], tile: List[int]) -> torch.Tensor:
    """`fold` of patches that do not overlap, by reshaping: TensorRT has no layer for it."""
    if _route() == "eager":
        return torch.nn.functional.fold(t, size, tile, stride=tile)  # type: ignore[arg-type]
    if not torch.jit.is_scripting():
        size, tile = (list(pair) if isinstance(pair, (list, tuple)) else [pair, pair] for pair in (size, tile))
    rows, columns = size[0] // tile[0], size[1] // tile[1]
    height, width = rows * tile[0], columns * tile[1]
    image = t.reshape(-1, tile[0], tile[1], rows, columns).permute(0, 3, 1, 4, 2)
    image = image.reshape([t.size(0), -1, height, width][3 - t.dim() :])
    return torch.constant_pad_nd(image, [0, size[1] - width, 0, size[0] - height]).contiguous()
