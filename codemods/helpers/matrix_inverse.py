"""The inverse of a small matrix."""

import torch

from trt_codemod.codemods.helpers.capture import _route


# It works on the transpose, so that the result is laid out by columns as PyTorch's is. With `zeros_like` in place
# of `t * 0.0`, the ONNX exporter folds a constant on the CPU and adds it to one on the GPU.
def _eliminate(t: torch.Tensor, size: int) -> torch.Tensor:
    """The inverse of `t`, by Gauss-Jordan elimination with partial pivoting."""
    row = torch.arange(size, device=t.device).unsqueeze(1)
    identity = (row == row.t()).type_as(t)
    rest, done = torch.cat([t.transpose(-1, -2), t * 0.0 + identity], -1), []  # type: ignore[var-annotated]
    for k in range(size):
        column = rest[..., k : k + 1]
        chosen = (row == column.abs().argmax(t.dim() - 2, keepdim=True)).type_as(t)
        pivot = (rest * chosen).sum(t.dim() - 2, keepdim=True)
        pivot = pivot / pivot[..., k : k + 1]
        rest = (rest - column * pivot) * (1.0 - chosen)
        done = [earlier - earlier[..., k : k + 1] * pivot for earlier in done] + [pivot]
    return torch.cat([pivot[..., size:] for pivot in done], -2).transpose(-1, -2)


# The elimination is written out for one size. A trace cannot tell whether that size will vary, so it needs the source
# to say; an export can, and ONNX has no inverse to fall back on. Half precision reaches `inv` only under autocast.
def _inverse(t: torch.Tensor, fixed_size: bool = False) -> torch.Tensor:
    """`torch.linalg.inv`, spelled out for small matrices: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() != "eager" and t.dtype in (torch.float32, torch.float64):
            sizes = None if torch.jit.is_tracing() else torch.fx.experimental.symbolic_shapes
            holds = bool if sizes is None else sizes.statically_known_true
            for size in range(1, 9):
                if holds(t.size(-1) == size) and (fixed_size or not torch.jit.is_tracing() or _route() == "onnx"):
                    if _route() == "onnx" and torch.jit.is_tracing():
                        t = t.reshape(*t.shape[:-2], size, size)  # fails at another size, instead of broadcasting
                    return _eliminate(t, size)
    return torch.linalg.inv(t)
