"""The ONNX routes: either of PyTorch's exporters, then TensorRT's parser and builder."""

import importlib
import importlib.util
import re
from pathlib import Path
from typing import Any, ClassVar

import torch

from trt_codemod.config.options import SettingValue
from trt_codemod.verifier.model.export_wrapper import Runner
from trt_codemod.verifier.process.worker import TaskContext
from trt_codemod.verifier.protocol.jobs import Operator, Outcome
from trt_codemod.verifier.protocol.messages import parse_model_frames
from trt_codemod.verifier.routes import backend_imports
from trt_codemod.verifier.routes.builder import Bounds, Network
from trt_codemod.verifier.routes.engine_runner import PlanRunner
from trt_codemod.verifier.routes.interface import Compiler, append_suffix
from trt_codemod.verifier.routes.settings import Setting, get_builder_settings

_PROFILE_OPSET = 17
"""The opset of the TorchScript exporter at which profiles are measured. A verdict uses the exporter's default."""
_MAX_RANK = 8
_MAX_FILE_BYTES = 2**31 - 2**20
"""Protocol buffers are limited to 2 GiB. The weights of a larger model are saved in a separate file."""
_NO_KERNEL = re.compile(r"NOT_IMPLEMENTED|data type is not supported")
"""Some of ONNX Runtime's kernels reject a dtype only when they run."""


class OnnxRoute(Compiler):
    packages: ClassVar[tuple[str, ...]] = ("onnx",)
    preserves_state = False
    stages = ("parser", "builder", "engine")
    import_library = staticmethod(backend_imports.import_tensorrt)

    def _capture_model(self) -> None:
        wrapper = self.wrapper
        self.file = wrapper.scratch_directory / "onnx" / "model.onnx"
        self.file.parent.mkdir(exist_ok=True)
        self._inputs = wrapper.input_names
        self._plan = b""
        self._parser_errors: list[tuple[str, str, str]] = []
        model = wrapper.build_flat_module(autocast=wrapper.precision == "mixed" and not self._is_weakly_typed())
        names: dict[str, Any] = {"input_names": self._inputs, "output_names": wrapper.output_names}
        exported = torch.onnx.export(
            model, wrapper.get_example_tensors(), str(self.file), **names, **self._get_export_options()
        )
        self.program = None if exported is None else exported.exported_program

    def _get_export_options(self) -> dict[str, Any]:
        axes = {name: list(ranges) for name, ranges in zip(self._inputs, self.wrapper.ranges, strict=True) if ranges}
        opset = self.job.opset or (_PROFILE_OPSET if "opset" in self.job.diagnosis_settings else None)
        return {"dynamo": False, "dynamic_axes": axes or None, "opset_version": opset, "verbose": self.job.node_sources}

    def _is_weakly_typed(self) -> bool:
        return backend_imports.is_builder_weakly_typed() and not dict(self.job.settings).get("strongly_typed")

    @classmethod
    def get_known_settings(cls) -> dict[str, Setting]:
        return get_builder_settings(backend_imports.import_tensorrt(), backend_imports.is_rtx())

    def _get_verifier_settings(self) -> dict[str, SettingValue]:
        precision, user_settings = self.wrapper.precision, dict(self.job.settings)
        if not self._is_weakly_typed():
            return {}
        # A strongly typed network keeps the model's casts to float32, and rejects the flags for lower precisions.
        needs_weak_typing = (
            precision == "mixed"
            or "strongly_typed" in user_settings
            or any(map(user_settings.get, ("fp16", "bf16", "int8")))
        )
        if precision != "fp32" and not needs_weak_typing and "strongly_typed" in self.get_known_settings():
            return {"strongly_typed": True}
        return {} if precision == "fp32" else {"bf16" if precision == "bf16" else "fp16": True}

    def record_settings(self, outcome: Outcome) -> None:
        super().record_settings(outcome)
        model = self._load_model(weights=False)
        opset = outcome.settings["opset"] = next(entry.version for entry in model.opset_import if not entry.domain)
        if (
            self.job.opset is None
            and "opset" in self.job.diagnosis_settings
            and opset != (default := self._get_default_opset() or opset)
        ):
            outcome.upstream["opset"] = default
        if self.job.opset not in (None, opset):
            outcome.notes.append(f"the exporter wrote opset {opset}: it cannot convert this model to {self.job.opset}")

    def _get_default_opset(self) -> int | None:
        return int(importlib.import_module("torch.onnx._constants").ONNX_DEFAULT_OPSET)

    def get_captured_runner(self) -> Runner | None:
        """Use ONNX Runtime on the CPU. With a GPU, return None: the engine itself is compared."""
        # NumPy, which carries its inputs, has no bfloat16.
        is_possible = self.wrapper.precision != "bf16" and importlib.util.find_spec("onnxruntime") is not None
        if self.wrapper.get_example_tensors()[0].is_cuda or not is_possible:
            return None
        runtime = importlib.import_module("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            session = runtime.InferenceSession(str(self.file), options, providers=["CPUExecutionProvider"])
        except Exception:  # It defines its own exceptions. TensorRT may support the missing kernel.
            return None

        def run_session(*tensors: torch.Tensor) -> list[torch.Tensor]:
            inputs = dict(zip(self._inputs, tensors, strict=True))
            feed = {entry.name: inputs[entry.name].numpy() for entry in session.get_inputs()}
            return [torch.as_tensor(array) for array in session.run(None, feed)]

        try:
            run_session(*self.wrapper.get_example_tensors())
        except Exception as error:  # Any other error is reported when the model's outputs are compared.
            if _NO_KERNEL.search(str(error)):
                return None
        return run_session

    def run_cpu_stages(self, outcome: Outcome, context: TaskContext) -> None:
        if backend_imports.is_rtx():
            self._build_plan()
            outcome.stages_not_run = ["engine"]
        else:
            outcome.notes.append("TensorRT did not read the ONNX file: its standard build needs a GPU even for that")

    def build_engine(self, outcome: Outcome) -> Runner:
        self._plan, outcome.engines = self._build_plan(), 1
        return PlanRunner(backend_imports.import_tensorrt(), self._plan, self._inputs)

    def find_failing_operator(self, message: str) -> Operator | None:
        """The dynamo exporter records each node's stack."""
        if not self._parser_errors:
            return None
        name, kind, _ = self._parser_errors[0]
        nodes = [node for node in self._load_model(weights=False).graph.node if node.name == name]
        stacks = [entry.value for node in nodes for entry in node.metadata_props]
        return Operator(kind, next(iter(parse_model_frames("Traceback:\n" + "\n".join(stacks))), None))

    def save_engine(self, stem: Path) -> list[Path]:
        engine, model, weights = (append_suffix(stem, suffix) for suffix in (".engine", ".onnx", ".onnx.data"))
        is_large = sum(file.stat().st_size for file in self.file.parent.iterdir()) > _MAX_FILE_BYTES
        onnx = importlib.import_module("onnx")
        onnx.save(self._load_model(weights=True), str(model), save_as_external_data=is_large, location=weights.name)
        if self._plan:
            engine.write_bytes(self._plan)
        return [path for path in (engine, model, weights) if path.exists()]

    def load_engine(self, path: Path) -> Runner:
        return PlanRunner(backend_imports.import_tensorrt(), path.read_bytes(), self._inputs)

    def save_captured_model(self, directory: Path) -> None:
        for file in self.file.parent.iterdir():
            (directory / file.name).write_bytes(file.read_bytes())

    def get_optimization_profile(self) -> tuple[dict[str, Bounds], dict[str, Bounds]]:
        """Return, by input name, the bounds of the dynamic shapes and those of the values that could be sizes."""
        wrapper, values = self.wrapper, dict[str, Bounds]()
        for index, (name, example) in enumerate(zip(self._inputs, wrapper.get_example_tensors(), strict=True)):
            is_small = example.dim() < 2 and 0 < example.numel() <= _MAX_RANK and not wrapper.ranges[index]
            if is_small and example.dtype in (torch.int32, torch.int64):
                call_values = torch.stack([call.get_tensors()[index].flatten() for call in wrapper.calls])
                values[name] = [call_values.amin(0).tolist(), example.flatten().tolist(), call_values.amax(0).tolist()]
        dynamic_inputs = [(index, name) for index, name in enumerate(self._inputs) if wrapper.ranges[index]]
        return {name: wrapper.get_shape_range(index) for index, name in dynamic_inputs}, values

    def _build_plan(self) -> bytes:
        settings = self.get_arguments()
        network = Network(backend_imports.import_tensorrt(), self.file, settings.get("strongly_typed", False))
        self._parser_errors = [] if network.parsed else network.get_parser_errors()
        return network.build_engine(settings, *self.get_optimization_profile())

    def _load_model(self, *, weights: bool) -> Any:
        return importlib.import_module("onnx").load(str(self.file), load_external_data=weights)


class OnnxDynamoRoute(OnnxRoute):
    packages = ("onnx", "onnxscript")

    def _get_export_options(self) -> dict[str, Any]:
        shapes = self.wrapper.get_dynamic_shapes()
        return {"dynamo": True, "dynamic_shapes": shapes, "opset_version": self.job.opset, "verbose": False}

    def _get_default_opset(self) -> None:
        """The exporter's own default is in use."""


def find_parser_errors(file: Path) -> list[tuple[str, str, str]]:
    """Return the name, the operator and the reason for each node in `file` that TensorRT's parser rejects."""
    network = Network(backend_imports.import_tensorrt(), file)
    return [] if network.parsed else network.get_parser_errors()
