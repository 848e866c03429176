"""`grid_sample` on a volume."""

from typing import Tuple

import torch

from trt_codemod.codemods.helpers.capture import _route


def _neighbours(at: torch.Tensor, size: int, border: bool, align_corners: bool) -> Tuple[torch.Tensor, torch.Tensor]:
    """The two cells around each coordinate in [-1, 1], on an axis with one cell of padding, and their weights."""
    at = (at.masked_fill(at != at, -4.0).clamp(-4.0, 4.0) + 1.0) * 0.5
    at = at * size - at if align_corners else at * size - 0.5
    last = torch.ones_like(at) * size
    at = torch.min(at.clamp(min=0.0), last - 1.0) if border else torch.min(at.clamp(min=-2.0), last)
    low = at.floor()
    cells = torch.stack([low + 1.0, low + 2.0]).clamp(min=0.0).to(torch.int32)
    return cells, torch.stack([1.0 - (at - low), at - low])


# Half precision cannot hold the position of a cell along a long axis, so coordinates and weights are float32.
def _sample_volume(
    volume: torch.Tensor, grid: torch.Tensor, padding_mode: str = "zeros", align_corners: bool = False
) -> torch.Tensor:
    """Trilinear `grid_sample`, as a weighted sum of eight reads: TensorRT samples images only."""
    if not torch.jit.is_scripting():
        if _route() == "eager" or volume.dim() != 5:
            return torch.nn.functional.grid_sample(volume, grid, "bilinear", padding_mode, align_corners)
    points, border = grid.flatten(1, 3).float(), padding_mode == "border"
    if not torch.jit.is_scripting():
        points = grid.flatten(1, 3) if grid.dtype == torch.float64 else points
    x, x_weight = _neighbours(points.select(2, 0), volume.size(4), border, align_corners)
    y, y_weight = _neighbours(points.select(2, 1), volume.size(3), border, align_corners)
    z, z_weight = _neighbours(points.select(2, 2), volume.size(2), border, align_corners)
    padded = torch.constant_pad_nd(volume, [1, 2, 1, 2, 1, 2])
    batch = torch.arange(volume.size(0)).type_as(z).unsqueeze(1)
    cells = ((batch * padded.size(2) + z)[:, None] * padded.size(3) + y)[:, :, None] * padded.size(4) + x
    weights = (z_weight[:, None] * y_weight)[:, :, None] * x_weight
    values = padded.permute(0, 2, 3, 4, 1).flatten(0, 3).index_select(0, cells.flatten())
    total = (values * weights.reshape(-1, 1)).reshape(8, -1).sum(0).type_as(volume)
    total = total.reshape(grid.size(0), grid.size(1), grid.size(2), grid.size(3), volume.size(1))
    return total.permute(0, 4, 1, 2, 3).contiguous()
