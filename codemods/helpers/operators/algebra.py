"""Products, norms and small systems of equations."""

from typing import List, Optional, Tuple, Union

import torch

from trt_codemod.codemods.helpers.capture import _route


def _linalg_cross(t: torch.Tensor, other: torch.Tensor, dim: int = -1) -> torch.Tensor:
    """`torch.linalg.cross`, which Torch-TensorRT leaves to PyTorch."""
    if _route() == "dynamo":
        (a, b, c), (x, y, z) = t.unbind(dim), other.unbind(dim)
        return torch.stack([b * z - c * y, c * x - a * z, a * y - b * x], dim)
    return torch.linalg.cross(t, other, dim=dim)


def _cross(t: torch.Tensor, other: torch.Tensor, dim: Optional[int] = None) -> torch.Tensor:
    """`torch.cross`, which Torch-TensorRT leaves to PyTorch."""
    if _route() == "dynamo":
        return _linalg_cross(t, other, list(t.shape).index(3) if dim is None else dim)
    return torch.cross(t, other, dim)


def _baddbmm(
    t: torch.Tensor,
    batch1: torch.Tensor,
    batch2: torch.Tensor,
    beta: Union[int, float] = 1,
    alpha: Union[int, float] = 1,
) -> torch.Tensor:
    """`torch.baddbmm`, which Torch-TensorRT leaves to PyTorch. If `beta` is 0, `t` may hold anything."""
    if not torch.jit.is_scripting():
        if _route() == "dynamo":
            if not batch1.is_floating_point() and not batch1.is_complex():
                alpha, beta = int(alpha), int(beta)
            # Scaling down first, and up last, keeps half precision from overflowing early.
            product = torch.bmm(batch1 * alpha, batch2) if abs(alpha) <= 1 else torch.bmm(batch1, batch2) * alpha
            return product if beta == 0 else product + (t * beta).to(product.dtype)
    return torch.baddbmm(t, batch1, batch2, beta=beta, alpha=alpha)


def _rms_norm(
    t: torch.Tensor, normalized_shape: List[int], weight: Optional[torch.Tensor] = None, eps: Optional[float] = None
) -> torch.Tensor:
    """`rms_norm`, which the ONNX exporters lack. Like PyTorch, it squares in float32 at least."""
    if not torch.jit.is_scripting():
        if _route() == "onnx":
            wide = t.to(torch.promote_types(t.dtype, torch.float32))
            power = (wide * wide).mean(list(range(-len(normalized_shape), 0)), keepdim=True)
            wide = wide * (power + (torch.finfo(wide.dtype).eps if eps is None else eps)).rsqrt()
            return (wide if weight is None else wide * weight).to(t.dtype).contiguous()
    return torch.nn.functional.rms_norm(t, normalized_shape, weight, eps)


def _has_few_rows(t: torch.Tensor, limit: int) -> bool:
    """Whether `t` holds real matrices of a known size that is small enough to unroll a loop over."""
    return t.is_floating_point() and not isinstance(t.size(-1), torch.SymInt) and 0 < t.size(-1) <= limit


def _triangulate(rows: torch.Tensor, size: int) -> Tuple[torch.Tensor, torch.Tensor]:
    """Gaussian elimination with partial pivoting of the first `size` columns, and their determinant."""
    # The reshape makes a tracer's graph fail at another size, for which the loop would be wrong.
    rows, done, product = rows.reshape(*rows.shape[:-2], size, rows.size(-1)), [], 1.0  # type: ignore[var-annotated]
    for k in range(size):
        best = rows[..., k : k + 1].abs().argmax(rows.dim() - 2, keepdim=True)
        chosen = torch.arange(size - k, device=rows.device).unsqueeze(1) == best
        pivot = torch.where(chosen, rows, torch.zeros_like(rows)).sum(-2, keepdim=True)
        head = pivot[..., k : k + 1]
        done, product = [*done, pivot], torch.where(best == 0, head, -head) * product  # type: ignore[assignment]
        if k + 1 < size:
            rows = torch.where(chosen, rows[..., :1, :], rows)[..., 1:, :]
            rows = rows - rows[..., k : k + 1] / head.masked_fill(head == 0, 1.0) * pivot
    return torch.cat(done, -2), product[..., 0, 0]


def _substitute(t: torch.Tensor, rest: torch.Tensor, upper: bool, unit: bool) -> torch.Tensor:
    """Solves `t @ x = rest` for a triangular `t`, one row at a time."""
    size, solved = int(t.size(-1)), {}
    t = t.reshape(*t.shape[:-2], size, size)  # a tracer's graph must fail at another size
    for k in reversed(range(size)) if upper else range(size):
        row = rest[..., k : k + 1, :]
        solved[k] = row * torch.ones_like(t[..., :1, :1]) if unit else row / t[..., k : k + 1, k : k + 1]
        rest = rest - t[..., k : k + 1] * solved[k]
    return torch.cat([solved[k] for k in range(size)], -2)


def _det(t: torch.Tensor) -> torch.Tensor:
    """`torch.linalg.det`, spelled out for matrices of up to 8 rows: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _has_few_rows(t, 8):
            return _triangulate(t, int(t.size(-1)))[1]
    return torch.linalg.det(t)


def _solve(t: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """`torch.linalg.solve`, spelled out for matrices of up to 8 rows: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _has_few_rows(t, 8):
            size, vectors = int(t.size(-1)), other.dim() == 1 or other.shape == t.shape[:-1]
            sides = other.unsqueeze(-1) if vectors else other
            batch = torch.zeros_like(t[..., :1] + sides[..., :1])
            rows = _triangulate(torch.cat([t + batch, sides + batch], -1), size)[0]
            solution = _substitute(rows[..., :size], rows[..., size:], upper=True, unit=False)
            return solution.squeeze(-1) if vectors else solution
    return torch.linalg.solve(t, other)


def _solve_triangular(
    t: torch.Tensor, other: torch.Tensor, upper: bool, left: bool = True, unitriangular: bool = False
) -> torch.Tensor:
    """`torch.linalg.solve_triangular`, spelled out for matrices of up to 64 rows: TensorRT has no layer for it."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _has_few_rows(t, 64):
            if left:
                return _substitute(t, other, upper, unitriangular)
            solution = _substitute(t.transpose(-1, -2), other.transpose(-1, -2), not upper, unitriangular)
            return solution.transpose(-1, -2).contiguous()
    return torch.linalg.solve_triangular(t, other, upper=upper, left=left, unitriangular=unitriangular)
