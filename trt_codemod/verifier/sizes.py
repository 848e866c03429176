"""Converts sizes to Python ints while a model is traced.

The tracer turns every size into a tensor with no axes. Where Torch-TensorRT passes one from PyTorch to an engine, it
builds the engine for one axis and then calls it with none. An engine for fixed shapes does not need traced sizes.
"""

import warnings
from typing import Any

import torch
from torch.jit._trace import TracerWarning
from torch.overrides import TorchFunctionMode

_SIZE_FUNCTIONS = (torch.Tensor.size, torch.Tensor.numel, torch.numel)


class FoldedSizes(TorchFunctionMode):
    """A model that is traced inside this context supports only the shapes that it was traced with."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not isinstance(result, torch.Size) and func not in _SIZE_FUNCTIONS:
            return result
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TracerWarning)
            return torch.Size([int(size) for size in result]) if isinstance(result, torch.Size) else int(result)
