"""The dynamo route: `torch.export`, then Torch-TensorRT's dynamo frontend."""

import builtins
import inspect
from pathlib import Path
from typing import Any

import torch

from trt_codemod.config.options import SettingValue
from trt_codemod.verifier.model.export_wrapper import Runner
from trt_codemod.verifier.process.worker import TaskContext
from trt_codemod.verifier.protocol.environment import parse_release
from trt_codemod.verifier.protocol.jobs import Operator, Outcome
from trt_codemod.verifier.protocol.messages import parse_model_frames, parse_operator_name
from trt_codemod.verifier.routes import backend_imports
from trt_codemod.verifier.routes.dynamo_on_cpu import ENGINE_STUB_KEY, patch_frontend_for_cpu
from trt_codemod.verifier.routes.interface import Compiler, append_suffix
from trt_codemod.verifier.routes.settings import Setting, get_keyword_settings


class DynamoRoute(Compiler):
    import_library = staticmethod(backend_imports.import_torch_tensorrt)
    program: torch.export.ExportedProgram

    def _capture_model(self) -> None:
        wrapper = self.wrapper
        model = wrapper.build_flat_module(
            autocast=wrapper.precision == "mixed" and not self._get_mixed_precision_settings()
        )
        shapes = wrapper.get_dynamic_shapes()
        self.program = torch.export.export(model, wrapper.get_example_tensors(), dynamic_shapes=shapes, strict=False)
        self._built: Any = None

    @classmethod
    def get_known_settings(cls) -> dict[str, Setting]:
        return get_keyword_settings(backend_imports.import_torch_tensorrt().dynamo.compile)

    def _get_mixed_precision_settings(self) -> dict[str, SettingValue]:
        """Return the settings with which the compiler selects half-precision layers, or {} if autocast does."""
        if dict(self.job.settings).get("enable_autocast"):
            return {"autocast_low_precision_type": "float16"}
        try:
            is_possible = (
                backend_imports.is_builder_weakly_typed() and "enabled_precisions" in self.get_known_settings()
            )
        except ImportError:
            return {}
        return {"enabled_precisions": ("float32", "float16"), "use_explicit_typing": False} if is_possible else {}

    def _get_verifier_settings(self) -> dict[str, SettingValue]:
        settings: dict[str, SettingValue] = {"min_block_size": 1, "disable_tf32": True, "truncate_double": True}
        precision, typing = self.wrapper.precision, self.get_known_settings().get("use_explicit_typing")
        if precision == "mixed":
            return settings | self._get_mixed_precision_settings()
        if precision == "fp32" or not backend_imports.is_builder_weakly_typed():
            return settings
        # Older releases build a half-precision model in float32 by default.
        return settings | ({"use_explicit_typing": True} if typing else {"enabled_precisions": ("float32", precision)})

    def get_captured_runner(self) -> Runner:
        """Omit the guards, as Torch-TensorRT does. Many concern strides, and the outputs reveal the others."""
        has_guards = "check_guards" in inspect.signature(self.program.module).parameters  # from PyTorch 2.9 on
        return self.program.module(check_guards=False) if has_guards else self.program.module()

    def run_cpu_stages(self, outcome: Outcome, context: TaskContext) -> Runner | None:
        try:
            with patch_frontend_for_cpu() as written_in_place:
                stub_runner = self.build_engine(outcome)
        except (RuntimeError, AssertionError) as error:
            if not backend_imports.is_missing_gpu_error(error):
                raise
            outcome.notes.append("only the export was checked: Torch-TensorRT needs a GPU to lower this model")
            return None
        outcome.stages_not_run = ["engine"] if backend_imports.is_rtx() else ["converters", "builder", "engine"]
        if not backend_imports.is_rtx():
            outcome.notes.append("no engine was built: the standard build of TensorRT needs a GPU for that")
        if written_in_place:
            outcome.notes.append("the lowered graph was not compared: only an engine can update this cache")
            return None
        return stub_runner

    def build_engine(self, outcome: Outcome) -> Runner:
        # The default timing cache is one shared file, which parallel builds could read partially written.
        private = {
            "pass_through_build_failures": True,
            "timing_cache_path": str(self.wrapper.scratch_directory / "timing.cache"),
        }
        self._built = backend_imports.import_torch_tensorrt().dynamo.compile(
            self.program, arg_inputs=backend_imports.build_input_specs(self.wrapper), **private | self.get_arguments()
        )
        _count_partitions(self._built, outcome)
        self._note_renamed_parameter(outcome)
        engine: Runner = self._built
        return engine

    def _note_renamed_parameter(self, outcome: Outcome) -> None:
        """The verified wrapper avoids a defect that a direct export of the model can have."""
        names = self.wrapper.input_names
        name = next((name for name in names[:-1] if name in vars(builtins)), None)
        if (
            name
            and self.wrapper.dynamic
            and parse_release(backend_imports.import_torch_tensorrt().__version__) == (2, 14)
        ):
            outcome.notes.append(
                f"Torch-TensorRT 2.14 mismatches the ranges of a parameter named `{name}`; "
                "export a wrapper that renames it, as this build did"
            )

    def save_engine(self, stem: Path) -> list[Path]:
        if self._built is None or not self.wrapper.get_example_tensors()[0].is_cuda:
            return []
        path = append_suffix(stem, ".pt2")
        backend_imports.import_torch_tensorrt().save(
            self._built, str(path), arg_inputs=list(self.wrapper.get_example_tensors()), retrace=False
        )
        return [path]

    def load_engine(self, path: Path) -> Runner:
        loaded: Runner = backend_imports.import_torch_tensorrt().load(str(path)).module()
        return loaded

    def save_captured_model(self, directory: Path) -> None:
        torch.export.save(self.program, directory / "model.pt2")


def _count_partitions(module: torch.nn.Module, outcome: Outcome) -> None:
    """Count the engines in `module`, and list its fallback operators in `outcome`."""
    is_graph = isinstance(module, torch.fx.GraphModule)
    if type(module).__name__.endswith("TorchTensorRTModule") or (is_graph and ENGINE_STUB_KEY in vars(module)["meta"]):
        outcome.engines += 1
        return
    if isinstance(module, torch.fx.GraphModule):
        outcome.left += [_describe_operator(node) for node in module.graph.nodes if _is_computation(node)]
    for child in module.children():
        _count_partitions(child, outcome)


def _is_computation(node: torch.fx.Node) -> bool:
    return node.op == "call_function" and "getitem" not in str(node.target)


def _describe_operator(node: torch.fx.Node) -> Operator:
    frames = parse_model_frames(f"Traceback:\n{node.meta.get('stack_trace') or ''}")
    name = parse_operator_name(str(node.target)) or getattr(node.target, "__name__", str(node.target))
    return Operator(name, next(iter(frames), None))
