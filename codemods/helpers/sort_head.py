"""The first results of a sort."""

from typing import Optional, Tuple

import torch

from trt_codemod.codemods.helpers.capture import _route
from trt_codemod.codemods.helpers.tensors import _slice


def _sorted_head(
    t: torch.Tensor, count: int, dim: int, descending: bool, sliced_dim: Optional[int] = None
) -> Tuple[torch.Tensor, torch.Tensor]:
    """The first `count` values and indices of a sort, by `topk`: TensorRT cannot sort a long axis."""
    if not torch.jit.is_scripting():
        sliced_dim = dim if sliced_dim is None else sliced_dim
        if _route() == "eager" or t.dtype == torch.bool or (sliced_dim - dim) % t.dim() != 0:
            whole = t.sort(dim, descending)
            return _slice(whole[0], sliced_dim, None, count), _slice(whole[1], sliced_dim, None, count)
    values, indices = t.topk(_slice(t, dim, None, count).size(dim), dim, descending)
    return values, indices
