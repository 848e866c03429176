"""Writes to a slice. They stay in place except under TorchScript and tracing, where they become a `cat`.

The in-place paths call `__setitem__` by name, because a proxy of `torch.fx` takes no item assignment. They cast the
value first, because dynamo fails on a write that changes the dtype, and they do so with `to`, because the newer ONNX
exporter fails on `type_as` of a parameter.
"""

from typing import List, Optional

import torch

from trt_codemod.codemods.helpers.paired_indices import _subscript
from trt_codemod.codemods.helpers.tensors import _fit, _slice


def _write_slice(
    t: torch.Tensor, dim: int, start: Optional[int], stop: Optional[int], new: torch.Tensor
) -> torch.Tensor:
    """`t` with one slice replaced. The script and trace routes lose a write that is made in place."""
    old = _slice(t, dim, start, stop)
    if not torch.jit.is_scripting() and not torch.jit.is_tracing():
        old.__setitem__(..., new.to(t) if torch.is_tensor(new) else new)
        return t
    head = _slice(t, dim, None, 0 if start is None else start)
    tail = _slice(_slice(t, dim, start, None), dim, old.size(dim), None)
    return torch.cat([head, _fit(new, old), tail], dim).contiguous()


# Dynamo also fails on a write to the index -1.
def _write_index(t: torch.Tensor, dim: int, index: int, new: torch.Tensor) -> torch.Tensor:
    """`t` with one position of an axis replaced. The script and trace routes lose a write that is made in place."""
    if not torch.jit.is_scripting() and not torch.jit.is_tracing():
        old = t.select(dim, t.size(dim) - 1 if isinstance(index, int) and index == -1 else index)
        old.__setitem__(..., new.to(t) if torch.is_tensor(new) else new)
        return t
    rest = _slice(t, dim, index, None)
    new = _fit(new, t.select(dim, index)).reshape(_slice(rest, dim, None, 1).shape)
    return torch.cat([_slice(t, dim, None, index), new, _slice(rest, dim, 1, None)], dim).contiguous()


def _write_steps(
    t: torch.Tensor, dim: int, start: Optional[int], stop: Optional[int], step: int, new: torch.Tensor
) -> torch.Tensor:
    """`t` with every `step`th position of a slice replaced."""
    if not torch.jit.is_scripting():
        if torch.onnx.is_in_onnx_export() or not torch.jit.is_tracing():
            t = t.clone() if torch.jit.is_tracing() else t  # the exporter may lose a write to a view
            place = _subscript(dim, [slice(start, stop, step)])  # type: ignore[list-item]
            t.__setitem__(place, new.to(t) if torch.is_tensor(new) else new)
            return t
    # Pad the slice to whole groups of `step`, and swap the first of each group.
    dim = dim if dim >= 0 else dim + t.dim()
    picked = _slice(t, dim, start, stop, step)
    old, first = _slice(t, dim, start, stop), _fit(new, picked).unsqueeze(dim + 1)
    filler = first.expand([-1, -1, -1, -1, -1, -1, -1, -1, step, -1, -1, -1, -1, -1, -1, -1][7 - dim :][: first.dim()])
    padded = torch.cat([old, filler.flatten(dim, dim + 1)], dim)
    groups = _slice(padded, dim, None, picked.size(dim) * step).reshape(filler.shape)
    mixed = torch.cat([first, _slice(groups, dim + 1, 1, None)], dim + 1).flatten(dim, dim + 1)
    return _write_slice(t, dim, start, stop, _slice(mixed, dim, None, old.size(dim)))


# In eager the slices are not concatenated, because autocast cannot concatenate float16 under bfloat16.
def _write_run(
    t: torch.Tensor, dim: int, start: int, stop: Optional[int], pieces: List[torch.Tensor], stack: bool = False
) -> torch.Tensor:
    """`t` with adjacent slices replaced, or with adjacent positions if `stack` is set."""
    if not torch.jit.is_scripting() and not torch.jit.is_tracing():
        for piece in pieces:
            stop = start + (1 if stack else piece.size(dim))
            t, start = _write_slice(t, dim, start, stop, piece.unsqueeze(dim) if stack else piece), stop
        return t
    return _write_slice(t, dim, start, stop, torch.stack(pieces, dim) if stack else torch.cat(pieces, dim))
