"""Splitting and concatenating tensors."""

from typing import List

import torch

from trt_codemod.codemods.helpers.capture import _route


# A traced size is a tensor, which splits the engine, and `int(size)` would freeze it. So a trace calls the scripted
# form, in which sizes are ints that stay in the graph. The last line branches on a size, which splits the engine if
# anything else falls back; knowing the number of pieces avoids it. The last size is that of `chunk`'s last piece, so
# that `split` raises if `pieces` is not the number of pieces.
def _chunk(t: torch.Tensor, chunks: int, dim: int = 0, pieces: int = 0) -> List[torch.Tensor]:
    """`chunk` by `split`: Torch-TensorRT gets it wrong in scripted and traced models."""
    if not torch.jit.is_scripting():
        parts = t.chunk(chunks, dim)
        if _route() == "trace":
            parts = tuple(torch.jit.script_if_tracing(_chunk)(t, chunks, dim, len(parts)))
        return parts  # type: ignore[return-value]
    size = t.size(dim)
    n = (size + chunks - 1) // chunks
    if 0 < pieces <= 12:
        last = size - (size - 1) // (n + int(n == 0)) * n
        return t.split([n, n, n, n, n, n, n, n, n, n, n, last][12 - pieces :], dim)
    return t.split(n, dim) if size > 0 else [t for _ in range(chunks)]


def _chunk_piece(index: int, t: torch.Tensor, chunks: int, dim: int = 0) -> torch.Tensor:
    """One piece of `chunk`, which Torch-TensorRT gets wrong in scripted and traced models."""
    if not torch.jit.is_scripting():
        if _route() == "trace":
            return torch.jit.script_if_tracing(_chunk_piece)(index, t, chunks, dim)
        return t.chunk(chunks, dim)[index]
    n = (t.size(dim) + chunks - 1) // chunks
    return torch.ops.aten.slice(t, dim if dim >= 0 else dim + t.dim(), index * n, index * n + n)


def _restacked(parts: List[torch.Tensor]) -> List[torch.Tensor]:
    """The same pieces. Exported, they pass through `stack`: TensorRT fails to split a bias into heads."""
    if not torch.jit.is_scripting():
        if _route() == "dynamo" and all(part.shape == parts[0].shape for part in parts):
            return torch.stack(parts).unbind()  # type: ignore[return-value]
    return parts


def _cat_onto(seed: torch.Tensor, parts: List[torch.Tensor], dim: int = 0) -> torch.Tensor:
    """`cat` of `seed` and `parts`. PyTorch skips a seed of shape (0,), and TensorRT does not."""
    if _route() in ("trace", "dynamo", "onnx") and seed.dim() == 1 and seed.size(0) == 0:
        joined = torch.cat(parts, dim)
        return joined.to(torch.promote_types(seed.dtype, joined.dtype))
    return torch.cat([seed] + parts, dim)


# A scripted branch on the first tensor's size stops the compiler, so the source has to show that it is empty.
def _cat_onto_empty(seed: torch.Tensor, parts: List[torch.Tensor], dim: int = 0) -> torch.Tensor:
    """`cat` of a seed of shape (0,) and `parts`. PyTorch skips the seed, and TensorRT does not."""
    if _route() == "eager":
        return torch.cat([seed] + parts, dim)
    return torch.cat(parts, dim) * seed.new_ones([1])  # the seed still counts towards the dtype
