"""Builds an engine from an ONNX file, with TensorRT 10 or later or with TensorRT-RTX.

Reproducers embed a copy of this file, so it imports nothing from trt-codemod.
"""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Bounds = Sequence[Sequence[int]]
"""The minimum, the optimum and the maximum."""


class Network:
    """A parsed ONNX file."""

    def __init__(self, trt: Any, file: Path, strongly_typed: bool = False) -> None:
        self._trt = trt
        self._logger = trt.Logger(trt.Logger.ERROR)
        if trt.__name__ == "tensorrt":
            trt.init_libnvinfer_plugins(self._logger, "")
        flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED) if strongly_typed else 0
        self._builder = trt.Builder(self._logger)
        self._network = self._builder.create_network(flags)
        # The network refers to weights that the parser owns.
        self._parser = trt.OnnxParser(self._network, self._logger)
        self.parsed = self._parser.parse_from_file(str(file))

    def get_parser_errors(self) -> list[tuple[str, str, str]]:
        """Return the name, the operator and the reason for each node that the parser rejected."""
        errors = [self._parser.get_error(index) for index in range(self._parser.num_errors)]
        return [(error.node_name(), error.node_operator(), error.desc()) for error in errors]

    def build_engine(
        self, settings: Mapping[str, Any], shapes: Mapping[str, Bounds], values: Mapping[str, Bounds]
    ) -> bytes:
        """`shapes` bounds the inputs with dynamic shapes, and `values` those whose values may determine a shape."""
        if not self.parsed:
            _, operator, reason = next(iter(self.get_parser_errors()), ("", "", "it gives no reason"))
            raise RuntimeError(f"the parser refuses {operator or 'the model'}: {reason}")
        config = self._builder.create_builder_config()
        for key, value in settings.items():
            self._apply_setting(config, key, value)
        inputs = [self._network.get_input(index) for index in range(self._network.num_inputs)]
        if any(tensor.is_shape_tensor or tensor.name in shapes for tensor in inputs):
            profile = self._builder.create_optimization_profile()
            for tensor in inputs:
                if tensor.is_shape_tensor and tensor.name in values:
                    profile.set_shape_input(tensor.name, *values[tensor.name])
                elif tensor.name in shapes:
                    profile.set_shape(tensor.name, *shapes[tensor.name])
            config.add_optimization_profile(profile)
        plan = self._builder.build_serialized_network(self._network, config)
        if plan is None:
            raise RuntimeError("the engine build failed")
        return bytes(plan)

    def _apply_setting(self, config: Any, key: str, value: Any) -> None:
        trt = self._trt
        if key == "disable_tf32":
            key, value = "tf32", not value
        if key == "workspace_size":
            if value:  # 0 means no limit, as it does to Torch-TensorRT.
                config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, value)
        elif key.upper() in trt.BuilderFlag.__members__:
            (config.set_flag if value else config.clear_flag)(getattr(trt.BuilderFlag, key.upper()))
        elif isinstance(value, str):  # The member of an enum, such as "ProfilingVerbosity.DETAILED".
            setattr(config, key, functools.reduce(getattr, value.split("."), trt))
        elif key != "strongly_typed":
            setattr(config, "builder_optimization_level" if key == "optimization_level" else key, value)
