"""Runs a model in eager PyTorch in the precision that it is deployed in."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.overrides import BaseTorchFunctionMode, TorchFunctionMode
from torch.utils import _pytree as pytree

from trt_codemod.config.options import Precision
from trt_codemod.core.routes import Target

HALF_DTYPES = (torch.float16, torch.bfloat16)

_CUDA_FLOAT32_FUNCTIONS = frozenset(
    {"pow", "__pow__", "__rpow__", "reciprocal", "__rdiv__", "__rtruediv__", "rsqrt", "sum", "prod", "cumsum"}
    | {"cumprod", "exp", "expm1", "log", "log2", "log10", "log1p", "logsumexp", "softmax", "log_softmax", "softplus"}
    | {"acos", "asin", "cosh", "sinh", "tan", "erfinv", "layer_norm", "group_norm", "cosine_similarity"}
    | {"norm", "normalize", "linalg_norm", "linalg_vector_norm", "renorm", "dist", "cdist", "pdist"}
)
"""Functions that autocast runs in float32 on a GPU. On a CPU most of them stay in half precision."""


def get_input_dtype(precision: Precision) -> torch.dtype:
    """Return the dtype to which float32 weights and inputs are cast."""
    return {"fp16": torch.float16, "bf16": torch.bfloat16}.get(precision, torch.float32)


@contextlib.contextmanager
def use_precision(model: torch.nn.Module, precision: Precision) -> Iterator[None]:
    """Run `model` in `precision` inside this context. Cast its inputs to `get_input_dtype(precision)`."""
    devices = ("cpu", "cuda") if torch.cuda.is_initialized() else ("cpu",)
    with enable_autocast(*devices) if precision == "mixed" else cast_weights(model, get_input_dtype(precision)):
        yield


@contextlib.contextmanager
def cast_weights(
    model: torch.nn.Module, dtype: torch.dtype, source: tuple[torch.dtype, ...] = (torch.float32,)
) -> Iterator[None]:
    """Cast the weights and buffers of a `source` dtype to `dtype`. Unlike `model.to`, this is reverted without loss."""
    saved = [(x, x.data) for x in (*model.parameters(), *model.buffers()) if x.dtype in source]
    try:
        for tensor, data in saved:
            tensor.data = data.to(dtype)
        yield
    finally:
        for tensor, data in saved:
            tensor.data = data


@contextlib.contextmanager
def enable_autocast(*devices: str) -> Iterator[None]:
    """Autocast to float16 with CUDA's policy, also on the CPU, so that both devices capture the same model."""
    with contextlib.ExitStack() as stack:
        for device in devices:
            # A tracer would record a cached cast of a weight as a constant.
            stack.enter_context(torch.autocast(device, torch.float16, cache_enabled=False))
        if "cpu" in devices:
            stack.enter_context(_CudaUpcastMode())
        yield


class _CudaUpcastMode(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in _CUDA_FLOAT32_FUNCTIONS:
            args = pytree.tree_map_only(torch.Tensor, lambda x: x.float() if x.dtype == torch.float16 else x, args)
        return func(*args, **(kwargs or {}))


@contextlib.contextmanager
def simulate_capture(model: torch.nn.Module, precision: Precision, target: Target) -> Iterator[None]:
    """Like `use_precision`, for a model that upcasts only during a capture for `target`, as the rules' fixes do."""
    with (
        use_precision(model, precision),
        mock.patch.object(torch.jit, "is_tracing", lambda: target in ("trace", "onnx")),
        mock.patch.object(torch.onnx, "is_in_onnx_export", lambda: target == "onnx"),
        mock.patch.object(torch.compiler, "is_compiling", lambda: target == "dynamo"),
        mock.patch.object(torch.compiler, "_is_exporting_flag", target == "dynamo", create=True),
        # Helpers recognize the exporting thread by its active function mode.
        BaseTorchFunctionMode() if target == "dynamo" else contextlib.nullcontext(),
    ):
        yield
