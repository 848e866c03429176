"""A mask combined with a Python bool.

A flag that is computed from sizes is a tensor while tracing, and has to stay in the graph.
"""

import torch

from trt_codemod.codemods.helpers.capture import _route


def _or_flag(mask: torch.Tensor, flag: bool) -> torch.Tensor:
    """`mask | flag`, which does not reach TensorRT from TorchScript with a Python bool."""
    if _route() in ("script", "trace", "onnx") and isinstance(flag, bool):
        return torch.ones_like(mask) if flag else mask.clone()
    return mask | flag


def _and_flag(mask: torch.Tensor, flag: bool) -> torch.Tensor:
    """`mask & flag`, which does not reach TensorRT from TorchScript with a Python bool."""
    if _route() in ("script", "trace", "onnx") and isinstance(flag, bool):
        return mask.clone() if flag else torch.zeros_like(mask)
    return mask & flag


def _xor_flag(mask: torch.Tensor, flag: bool) -> torch.Tensor:
    """`mask ^ flag`, which does not reach TensorRT from TorchScript with a Python bool."""
    if _route() in ("script", "trace", "onnx") and isinstance(flag, bool):
        return torch.logical_not(mask) if flag else mask.clone()
    return mask ^ flag
