"""Folds batch norm into a scale and a shift.

The TorchScript frontend's batch norm raises its result to the power of 1, and on TensorRT-RTX it gives NaN when fused
into a convolution. A product and a sum avoid that converter at every position of the layer.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.module import register_module_buffer_registration_hook

from trt_codemod.verifier.model.coverage import get_model_frames
from trt_codemod.verifier.model.state import Snapshot
from trt_codemod.verifier.protocol.jobs import Location


class FoldedBatchNorm(torch.nn.Module):
    scale: torch.Tensor
    shift: torch.Tensor

    def __init__(self, norm: Any, rank: int) -> None:
        super().__init__()
        scale = (norm.running_var + norm.eps).rsqrt() * (1 if norm.weight is None else norm.weight)
        shift = (0 if norm.bias is None else norm.bias) - norm.running_mean * scale
        shape = (1, -1) + (1,) * (rank - 2)
        self.register_buffer("scale", scale.detach().reshape(shape))
        self.register_buffer("shift", shift.detach().reshape(shape))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * self.scale + self.shift


def list_batch_norms(model: torch.nn.Module) -> list[torch.nn.Module]:
    return [m for m in model.modules() if isinstance(m, _BatchNorm) and m.running_var is not None]


@contextmanager
def record_constructor_stacks(stacks: list[list[Location]]) -> Iterator[None]:
    """Append to `stacks` the model's call stack for each batch norm that is constructed with PyTorch's `forward`."""

    def record_stack(layer: torch.nn.Module, name: str, buffer: torch.Tensor | None) -> None:
        has_default_forward = (
            name == "running_var" and buffer is not None and type(layer).forward.__module__ == _BatchNorm.__module__
        )
        if has_default_forward and (stack := get_model_frames(sys._getframe())) and stack not in stacks:
            stacks.append(stack)

    with register_module_buffer_registration_hook(record_stack):
        yield


def fold_batch_norm(model: torch.nn.Module, run: Callable[[], object]) -> int:
    """Replace, in place, each batch norm that `run()` calls, and return the count. `model` must be in eval mode.

    A subclass may also apply its children, as timm's do. A layer whose replacement gives a different result is not
    replaced.
    """
    folded: dict[torch.nn.Module, torch.nn.Module | None] = {}

    def try_fold_layer(norm: torch.nn.Module, args: tuple[Any, ...], output: Any) -> None:
        if len(args) != 1 or not isinstance(output, torch.Tensor):
            folded[norm] = None
            return
        candidate = folded.setdefault(norm, torch.nn.Sequential(FoldedBatchNorm(norm, args[0].dim()), *norm.children()))
        result = None if candidate is None else candidate.eval()(args[0])
        limit = 1e-2 * float(output.abs().max())
        if result is None or result.shape != output.shape or not torch.allclose(result, output, atol=limit):
            folded[norm] = None

    hooks = [norm.register_forward_hook(try_fold_layer) for norm in list_batch_norms(model)]
    if not hooks:
        return 0
    with torch.no_grad(), Snapshot(model):
        run()
    for hook in hooks:
        hook.remove()
    for parent in list(model.modules()):
        for name, child in parent._modules.items():
            if child is not None and (replacement := folded.get(child)) is not None:
                parent._modules[name] = replacement
    return sum(replacement is not None for replacement in folded.values())
