"""Keeps infinities and NaN local where a dense product replaces a sum over a window, as `0 * inf` is NaN."""

from typing import Tuple

import torch


def _split_nonfinite(t: torch.Tensor) -> Tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """`t` with 0 for each infinity and NaN, a 1 for each of those, and the sign of each infinity."""
    is_nonfinite = ~(t.abs() < float("inf"))
    signs = (t > 0).to(t.dtype) - (t < 0).to(t.dtype)
    return t.masked_fill(is_nonfinite, 0.0), is_nonfinite.to(t.dtype), signs * is_nonfinite.to(t.dtype)


def _restore_nonfinite(total: torch.Tensor, count: torch.Tensor, sign_sum: torch.Tensor) -> torch.Tensor:
    """`total` plus `count` non-finite terms whose signs add up to `sign_sum`: NaN unless all have the same sign."""
    negative = torch.zeros_like(total).masked_fill(count - sign_sum > 0.5, float("-inf"))
    return total.masked_fill(count + sign_sum > 0.5, float("inf")) + negative


def _sum_windows(t: torch.Tensor, weights: torch.Tensor, in_window: torch.Tensor, axis: int) -> torch.Tensor:
    """A weighted sum along `axis`, -2 or -1, for each row of `weights`. Only elements `in_window` affect it."""
    signs = (weights > 0).to(t.dtype) - (weights < 0).to(t.dtype)
    pairs = zip((weights.to(t.dtype), in_window.to(t.dtype), signs), _split_nonfinite(t))
    return _restore_nonfinite(*[matrix @ part if axis == -2 else part @ matrix.t() for matrix, part in pairs])
