"""Runs a serialised TensorRT engine on PyTorch tensors.

Reproducers embed a copy of this file, so it imports nothing from trt-codemod.
"""

from typing import Any

import torch

_DTYPES = {"FLOAT": "float32", "HALF": "float16", "BF16": "bfloat16"}


class PlanRunner:
    def __init__(self, trt: Any, plan: Any, inputs: list[str]) -> None:
        self._trt, self._inputs = trt, inputs
        self._logger = trt.Logger(trt.Logger.ERROR)
        self._runtime = trt.Runtime(self._logger)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = self._engine and self._engine.create_execution_context()
        if self._context is None:
            raise RuntimeError("the engine cannot be loaded")
        self._stream = torch.cuda.Stream()

    def __call__(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        engine, context = self._engine, self._context
        inputs, buffers = dict(zip(self._inputs, tensors, strict=True)), []
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        outputs = [name for name in names if engine.get_tensor_mode(name) == self._trt.TensorIOMode.OUTPUT]
        # The exporter drops inputs that nothing reads.
        for name in (name for name in names if name not in outputs):
            on_host = engine.get_tensor_location(name) == self._trt.TensorLocation.HOST
            buffers.append(inputs[name].to("cpu" if on_host else "cuda", self._get_dtype(name)).contiguous())
            if not context.set_input_shape(name, tuple(buffers[-1].shape)):
                raise RuntimeError(f"the engine refuses an input of shape {list(buffers[-1].shape)}")
            context.set_tensor_address(name, buffers[-1].data_ptr())
        results = [self._bind_output(name) for name in outputs]
        self._stream.wait_stream(torch.cuda.current_stream())
        if not context.execute_async_v3(self._stream.cuda_stream):
            raise RuntimeError("the engine failed to run")
        self._stream.synchronize()
        return [result if isinstance(result, torch.Tensor) else result.get_tensor() for result in results]

    def _get_dtype(self, name: str) -> torch.dtype:
        kind = self._engine.get_tensor_dtype(name).name
        dtype: torch.dtype = getattr(torch, _DTYPES.get(kind, kind.lower()))
        return dtype

    def _bind_output(self, name: str) -> Any:
        shape, dtype = tuple(self._context.get_tensor_shape(name)), self._get_dtype(name)
        if -1 in shape:
            allocator = _create_allocator(self._trt, dtype)
            self._context.set_output_allocator(name, allocator)
            return allocator
        count = torch.Size(shape).numel()
        # TensorRT rejects the null address of an empty tensor.
        memory = torch.empty(max(1, count), dtype=dtype, device="cuda")
        self._context.set_tensor_address(name, memory.data_ptr())
        return memory[:count].reshape(shape)


def _create_allocator(trt: Any, dtype: torch.dtype) -> Any:
    """Return an allocator for an output whose size depends on the data."""

    class Allocator(trt.IOutputAllocator):  # type: ignore[misc]
        def reallocate_output(self, name: str, memory: int, size: int, alignment: int, stream: int = 0) -> int:
            self.memory = torch.empty(size // dtype.itemsize + 1, dtype=dtype, device="cuda")
            return self.memory.data_ptr()

        reallocate_output_async = reallocate_output

        def notify_shape(self, name: str, shape: Any) -> None:
            self.shape = torch.Size(tuple(shape))

        def get_tensor(self) -> torch.Tensor:
            return self.memory[: self.shape.numel()].reshape(self.shape)

    return Allocator()
