"""Python numbers and sizes, which TorchScript and the tracer each represent in their own way."""

from typing import Optional

import torch


# Compiled, `//` truncates. Adding `b` makes the second dividend share its sign, so that either rounding is right.
def _remainder(a: int, b: int) -> int:
    """`a % b`, which Torch-TensorRT cannot compile for scripted ints."""
    if not torch.jit.is_scripting():
        return a % b
    r = a - b * (a // b) + b
    return r - b * (r // b)


# Outside TorchScript, `float` would fix a dynamic size.
def _as_float(n: int) -> float:
    """`n` as a float if scripted, as Torch-TensorRT cannot mix ints and floats."""
    return float(n) if torch.jit.is_scripting() else n


def _traced_device(t: torch.Tensor) -> Optional[torch.device]:
    """The device of `t` while tracing, as Torch-TensorRT moves sizes there."""
    return t.device if torch.jit.is_tracing() else None
