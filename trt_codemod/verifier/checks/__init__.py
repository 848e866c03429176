"""Equality in eager PyTorch, rounding noise and timing."""
