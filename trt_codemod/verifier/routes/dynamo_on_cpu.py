"""Lets Torch-TensorRT's dynamo frontend lower, partition, convert and build without a GPU.

Each engine is built and discarded, and the lowered subgraph that it was built from is its stub. The frontend has no
public API for this, so private names are patched during the compile.
"""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from trt_codemod.verifier.routes import backend_imports
from trt_codemod.verifier.routes.cuda_attention import register_cpu_kernels, replace_attention_dispatch

ENGINE_STUB_KEY = "is_engine_stub"
"""A key in the `meta` of such a subgraph."""


@contextlib.contextmanager
def patch_frontend_for_cpu() -> Iterator[list[str]]:
    """Yield a list to which the build adds the buffers that engines write in place. Stubs do not write them."""
    in_place: list[str] = []
    to_device = _import_dynamo_module("utils").to_torch_device
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("torch_tensorrt") and module]
    compiler = _import_dynamo_module("_compiler")
    get_decompositions = compiler.get_decompositions
    register_cpu_kernels()

    def add_attention_lowering(*args: Any, **kwargs: Any) -> Any:
        return replace_attention_dispatch(get_decompositions(*args, **kwargs))

    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.object(compiler, "get_decompositions", add_attention_lowering))
        patches.enter_context(backend_imports.stub_gpu_queries())
        patches.enter_context(mock.patch.object(compiler, "convert_module", _build_engine_stub))
        for module in modules:
            if vars(module).get("to_torch_device") is to_device:
                patches.enter_context(mock.patch.object(module, "to_torch_device", lambda *_: torch.device("cpu")))
            if "set_rtx_compute_capabilities" in vars(module):  # It queries the architecture of the current GPU.
                patches.enter_context(mock.patch.object(module, "set_rtx_compute_capabilities", lambda *_: None))
            if "assert_predicted_kv_aliased" in vars(module):  # It queries the engines for aliased buffers.
                recording_patch = mock.patch.object(
                    module, "assert_predicted_kv_aliased", lambda _, predicted, *__, **___: in_place.extend(predicted)
                )
                patches.enter_context(recording_patch)
        yield in_place


def _import_dynamo_module(name: str) -> Any:
    return importlib.import_module(f"torch_tensorrt.dynamo.{name}")


def _build_engine_stub(module: Any, inputs: Any, settings: Any, **_: Any) -> Any:
    if backend_imports.is_rtx():  # Standard TensorRT needs a GPU even to create a network.
        conversion = _import_dynamo_module("conversion._conversion")
        dtypes = conversion.infer_module_output_dtypes(module, truncate_double=settings.truncate_double)
        interpreter = conversion.TRTInterpreter(module, inputs, output_dtypes=dtypes, compilation_settings=settings)
        interpreter._construct_trt_network_def()
        config = interpreter._populate_trt_builder_config()
        if interpreter.builder.build_serialized_network(interpreter.ctx.net, config) is None:
            raise RuntimeError("the engine build failed")
    module.meta[ENGINE_STUB_KEY] = True
    module.set_output_tensors_as_unowned = lambda *_: None
    return module
