"""Shorter variants of some helpers for writes, for dynamo and ONNX. They script, but not for TensorRT."""

import torch

from trt_codemod.codemods.helpers.capture import _route
from trt_codemod.codemods.helpers.indexed_writes import _as_mask
from trt_codemod.codemods.helpers.paired_indices import _subscript
from trt_codemod.codemods.helpers.tensors import _fit


# The ONNX export of a script takes `[1] * n` for a product of numbers; hence the slices.
def _mask_for(t: torch.Tensor, mask: torch.Tensor, dim: int = 0) -> torch.Tensor:
    """`mask`, which indexes `t` at the axis `dim`, in a shape that broadcasts to `t`."""
    shape = list(mask.shape) + [1, 1, 1, 1, 1, 1, 1, 1][: t.dim() - dim - mask.dim() if dim >= 0 else -1 - dim]
    return mask.to(t.device, torch.bool).reshape(shape)


def _write_masked(t: torch.Tensor, mask: torch.Tensor, new: torch.Tensor, dim: int = 0) -> torch.Tensor:
    """`t` with `new` where `mask` is set. `t[mask]` has a data-dependent shape, which TensorRT cannot build."""
    shape = list(mask.shape) + [1, 1, 1, 1, 1, 1, 1, 1][: t.dim() - dim - mask.dim() if dim >= 0 else -1 - dim]
    return t.copy_(torch.where(mask.to(t.device, torch.bool).reshape(shape), new.to(t), t).reshape(t.shape))


def _write_picked(t: torch.Tensor, index: torch.Tensor, new: torch.Tensor, dim: int = 0) -> torch.Tensor:
    """`t` with `new`, which broadcasts to it, where `index` points. `index` is a mask or positions."""
    if not torch.jit.is_scripting():
        if _route() == "eager" or not torch.is_tensor(index):
            place = _subscript(dim, [index])
            t.__setitem__(place, new.type_as(t) if new.numel() == 1 else _fit(new, t)[place])
            return t
        if index.dtype in (torch.bool, torch.uint8):
            return _write_masked(t, index, new, dim)
    return _write_masked(t, _as_mask(index, t, dim), new, dim)
