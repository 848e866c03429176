"""Writes through a mask. A mask starts at the axis `dim`, or ends there if that is negative."""

import torch


def _add_axes(t: torch.Tensor, count: int) -> torch.Tensor:
    """Append `count` axes of size 1, in a way that scripts for TensorRT."""
    if not torch.jit.is_scripting():
        return t[(..., *[None] * count)] if count else t
    return t.unflatten(t.dim() - 1, [t.size(-1), 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1][: count + 1])


def _mask_for(t: torch.Tensor, mask: torch.Tensor, dim: int = 0) -> torch.Tensor:
    """`mask`, which indexes `t` at the axis `dim`, in a shape that broadcasts to `t`."""
    mask = mask.type_as(t.new_zeros([1], dtype=torch.bool))
    return _add_axes(mask, t.dim() - dim - mask.dim() if dim >= 0 else -1 - dim)


# The newer ONNX exporter fails on `type_as` of a parameter; hence the reshape.
def _write_masked(t: torch.Tensor, mask: torch.Tensor, new: torch.Tensor, dim: int = 0) -> torch.Tensor:
    """`t` with `new` where `mask` is set. `t[mask]` has a data-dependent shape, which TensorRT cannot build."""
    mask = _add_axes(mask, t.dim() - dim - mask.dim() if dim >= 0 else -1 - dim)
    new = new.reshape(new.shape).type_as(t)
    new = torch.where(mask.type_as(t.new_zeros([1], dtype=torch.bool)), new, t).reshape(t.shape)
    return new.contiguous() if torch.jit.is_scripting() or torch.jit.is_tracing() else t.copy_(new)


def _as_row(value: torch.Tensor, t: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """`value`, which was assigned to `t[mask]`, in a shape that broadcasts to `t`."""
    is_row = value.numel() == 1 or mask.dim() < t.dim()
    if not torch.jit.is_scripting():
        if not is_row:  # one number for each selected element
            return value.new_zeros(t.shape).masked_scatter(mask.bool(), value)
    assert is_row
    return value
