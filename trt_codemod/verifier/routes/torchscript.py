"""The script and trace routes: TorchScript, then Torch-TensorRT's `ts` frontend."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from trt_codemod.config.options import SettingValue
from trt_codemod.verifier.model.export_wrapper import Runner
from trt_codemod.verifier.process.worker import TaskContext
from trt_codemod.verifier.protocol.jobs import Location, Operator, Outcome
from trt_codemod.verifier.protocol.messages import BRANCH_IN_PARTITION, is_model_code, parse_locations
from trt_codemod.verifier.routes import backend_imports
from trt_codemod.verifier.routes.interface import Compiler, append_suffix
from trt_codemod.verifier.routes.settings import Setting, get_keyword_settings
from trt_codemod.verifier.sizes import FoldedSizes

_FULL_COMPILE_ERROR = re.compile("Cannot specify Int64|VerifyConverterSupport")
"""Only a full compile can leave casts or operators to PyTorch."""
_PARTITIONING = ("min_block_size", "require_full_compilation", "torch_executed_ops", "torch_executed_modules")


class _TorchScriptRoute(Compiler):
    import_library = staticmethod(backend_imports.import_torch_tensorrt)
    _module: Any
    _built: Any = None

    @classmethod
    def get_known_settings(cls) -> dict[str, Setting]:
        return get_keyword_settings(backend_imports.import_torch_tensorrt().ts.compile)

    def _get_verifier_settings(self) -> dict[str, SettingValue]:
        settings: dict[str, SettingValue] = {
            "min_block_size": 1,
            "disable_tf32": True,
            "truncate_long_and_double": True,
        }
        if self.wrapper.dynamic:
            settings["allow_shape_tensors"] = True
        if self.wrapper.precision != "fp32" and backend_imports.is_builder_weakly_typed():
            settings["enabled_precisions"] = ("float32", "float16")
        return settings

    def get_captured_runner(self) -> Runner:
        def run_module(*tensors: torch.Tensor) -> Any:
            # The fuser would compile kernels of its own on the second call. Turning off all optimisation
            # instead would leave cached graphs that differ from those that the compiler gets otherwise.
            with torch.jit.fuser("none"):  # type: ignore[attr-defined]
                return self._module(*tensors)

        return run_module

    def run_cpu_stages(self, outcome: Outcome, context: TaskContext) -> None:
        frontend, output_offset = backend_imports.import_torch_tensorrt().ts, len(context.read_output())
        is_supported = frontend.check_method_op_support(self._module, "forward")
        outcome.stages_not_run.remove("lowering")
        if not is_supported:
            names = dict.fromkeys(re.findall(r"^  - (\w+::\w+)", context.read_output()[output_offset:], re.MULTILINE))
            outcome.left = [Operator(name, next(self._find_locations(name), None)) for name in names]
        # Standard TensorRT's builder needs a GPU, and a full compile casts 64-bit inputs before the engine.
        elif backend_imports.is_rtx() and all(x.element_size() < 8 for x in self.wrapper.get_example_tensors()):
            settings = {key: value for key, value in self.get_arguments().items() if key not in _PARTITIONING}
            inputs = backend_imports.build_input_specs(self.wrapper)
            try:
                frontend.convert_method_to_trt_engine(self._module, "forward", inputs=inputs, **settings)
                outcome.stages_not_run = ["engine"]
            except RuntimeError as error:
                # The builder moves some constants to the GPU.
                if not (backend_imports.is_missing_gpu_error(error) or _FULL_COMPILE_ERROR.search(str(error))):
                    raise

    def build_engine(self, outcome: Outcome) -> Runner:
        inputs = backend_imports.build_input_specs(self.wrapper)
        self._built = backend_imports.import_torch_tensorrt().compile(
            self._module, ir="ts", inputs=inputs, **self.get_arguments()
        )
        for node in _walk_nodes(self._built.graph):
            if node.kind() == "tensorrt::execute_engine":
                outcome.engines += 1
            elif node.kind().startswith(("aten::", "prim::If", "prim::Loop")):
                outcome.left.append(Operator(node.kind(), _get_node_location(node)))
        engine: Runner = self._built
        return engine

    def find_failing_operator(self, message: str) -> Operator | None:
        """Search the graph for a node that is known to cause the error `message`."""
        is_failing_node = next(
            (test for pattern, test in _NODE_PREDICATES.items() if re.search(pattern, message)), None
        )
        if is_failing_node is None:
            return None
        # Freezing folds the nodes whose operands are constant, which do not fail.
        frozen = torch._C._freeze_module(self._module._c)
        for graph in (frozen._get_method("forward").graph, self._module.inlined_graph):
            for node in filter(is_failing_node, _walk_nodes(graph)):
                return Operator(node.kind(), _get_node_location(node))
        return None

    def save_engine(self, stem: Path) -> list[Path]:
        if self._built is None:
            return []
        torch.jit.save(self._built, path := append_suffix(stem, ".ts"))
        return [path]

    def load_engine(self, path: Path) -> Runner:
        loaded: Runner = torch.jit.load(path)
        return loaded

    def save_captured_model(self, directory: Path) -> None:
        torch.jit.save(self._module, directory / "model.ts")

    def _find_locations(self, kind: str) -> Iterator[Location]:
        graph = self._module.inlined_graph
        return iter(
            [location for node in _walk_nodes(graph) if node.kind() == kind and (location := _get_node_location(node))]
        )


class ScriptRoute(_TorchScriptRoute):
    returns_numbers = True

    def _capture_model(self) -> None:
        self._module = torch.jit.script(self.wrapper.build_scriptable_module())


class TraceRoute(_TorchScriptRoute):
    def _capture_model(self) -> None:
        wrapper = self.wrapper
        model = wrapper.build_flat_module(
            autocast=wrapper.precision == "mixed" and not backend_imports.is_builder_weakly_typed()
        )
        with FoldedSizes() if self.job.fold_sizes else contextlib.nullcontext():
            self._module = torch.jit.trace(model, wrapper.get_example_tensors(), check_trace=False)


def _is_int_remainder(node: Any) -> bool:
    """Lowering converts it to a floor_divide that does not exist."""
    return bool(node.kind() == "aten::remainder" and node.inputsAt(0).type().kind() != "TensorType")


def _is_masked_attention(node: Any) -> bool:
    """Lowering gives it an operator that the partitioner cannot run."""
    return bool(node.kind() == "aten::scaled_dot_product_attention" and node.inputsAt(3).type().kind() != "NoneType")


def _is_model_branch(node: Any) -> bool:
    """A branch that only raises has no outputs, and lowering drops it."""
    location = _get_node_location(node) if node.kind() == "prim::If" else None
    return (
        location is not None and is_model_code(location.path) and any("Tensor" in str(x.type()) for x in node.outputs())
    )


_NODE_PREDICATES = {
    "op for aten::floor_divide": _is_int_remainder,
    r"pop\(\) called on empty stack": _is_masked_attention,
    BRANCH_IN_PARTITION: _is_model_branch,
}


def _walk_nodes(block: Any) -> Iterator[Any]:
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from _walk_nodes(inner)


def _get_node_location(node: Any) -> Location | None:
    return next(iter(parse_locations(str(node).partition("\n")[0])), None)
