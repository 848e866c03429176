"""Imports Torch-TensorRT and TensorRT, standard or RTX, with or without a GPU."""

import contextlib
import functools
import importlib
import importlib.metadata
import importlib.util
import platform
import re
import sys
from typing import Any
from unittest import mock

import torch

from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.process.worker import TaskContext
from trt_codemod.verifier.protocol.environment import TORCHSCRIPT_ROUTES, Environment, is_weakly_typed
from trt_codemod.verifier.protocol.messages import summarise_message

_NO_GPU = re.compile(r"NVIDIA driver|No CUDA GPUs|CUDA error|CUDA driver|no CUDA-capable|not compiled with CUDA")


@functools.cache
def is_rtx() -> bool:
    """Torch-TensorRT's RTX build aliases `tensorrt` to TensorRT-RTX, even if the standard one is installed."""
    for name, rtx in (("torch-tensorrt-rtx", True), ("torch-tensorrt", False), ("tensorrt", False)):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            importlib.metadata.distribution(name)
            return rtx
    return importlib.util.find_spec("tensorrt_rtx") is not None


def import_tensorrt() -> Any:
    return importlib.import_module("tensorrt_rtx" if is_rtx() else "tensorrt")


def is_builder_weakly_typed() -> bool:
    try:
        return is_weakly_typed(import_tensorrt().__version__, is_rtx())
    except ImportError:
        return False


def is_missing_gpu_error(error: Exception) -> bool:
    """Return whether a check on the CPU raised `error` only because there is no GPU."""
    return bool(_NO_GPU.search(str(error)))


@functools.cache
def import_torch_tensorrt() -> Any:
    if is_rtx():
        try:
            importlib.import_module("tensorrt_rtx.plugin")
        except ImportError:
            # TensorRT-RTX 1.4 ships a plugin package that cannot be imported. None marks it as absent.
            sys.modules["tensorrt.plugin"] = None  # type: ignore[assignment]
    with contextlib.nullcontext() if torch.cuda.is_available() else stub_gpu_queries():
        return importlib.import_module("torch_tensorrt")


def stub_gpu_queries() -> contextlib.AbstractContextManager[Any]:
    """Torch-TensorRT queries the GPU on import and during a compile, but needs none until an engine runs."""
    return mock.patch.multiple(
        torch.cuda,
        current_device=lambda: 0,
        get_device_capability=lambda device=None: (9, 0),
        mem_get_info=lambda device=None: (1, 1),
    )


def build_input_specs(wrapper: ExportWrapper) -> list[Any]:
    """Return the inputs for Torch-TensorRT: an example tensor, or the bounds of a dynamic shape."""
    inputs = list[Any](wrapper.get_example_tensors())
    for index, tensor in enumerate(inputs):
        if wrapper.ranges[index]:
            low, optimal, high = wrapper.get_shape_range(index)
            inputs[index] = import_torch_tensorrt().Input(
                min_shape=low, opt_shape=optimal, max_shape=high, dtype=tensor.dtype
            )
    return inputs


def inspect_environment(context: TaskContext) -> Environment:
    environment = Environment(platform.python_version(), str(torch.__version__), rtx=is_rtx())
    if torch.cuda.is_available():
        try:
            (torch.ones(1, device="cuda") + 1).item()
            environment.gpu = torch.cuda.get_device_name()
        except RuntimeError as error:
            environment.problem = f"CUDA does not work: {summarise_message(str(error))}"
    for name, load in (("tensorrt", import_tensorrt), ("torch_tensorrt", import_torch_tensorrt)):
        try:
            setattr(environment, name, str(load().__version__))
        except Exception as error:  # Torch-TensorRT raises plain Exception.
            if not (isinstance(error, ModuleNotFoundError) and error.name == name):
                environment.problem = environment.problem or f"cannot import {name}: {summarise_message(str(error))}"
    if environment.torch_tensorrt and not importlib.util.find_spec("torch_tensorrt._C"):
        environment.absent = list(TORCHSCRIPT_ROUTES)
    return environment
