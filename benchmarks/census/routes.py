"""Runs cases on one route. Without a GPU, the engine is built and a substitute computes the values."""

import contextlib
import functools
import gc
import io
import logging
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import onnxruntime
import torch
import torchvision  # noqa: F401  # The cached ONNX registry omits operators that are not loaded when it is built.

from census.cases import Case, CaseModel, Tensors
from census.results import CaseResult
from trt_codemod.verifier.routes import backend_imports
from trt_codemod.verifier.routes.dynamo_on_cpu import patch_frontend_for_cpu
from trt_codemod.verifier.routes.engine_runner import PlanRunner

EngineFunction = Callable[..., Any]
TOLERANCE = 0.02
"""Relative to the largest expected value. TensorRT multiplies matrices in TF32."""


class MeasurementError(Exception):
    """Its argument is a `CaseResult`."""


@contextlib.contextmanager
def _report_errors_as(status: str) -> Iterator[None]:
    try:
        yield
    except MeasurementError:
        raise
    except Exception as error:  # Exporters and converters raise errors of every type.
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        text = re.sub(r"\x1b\[\d+m|0x[0-9a-f]+|\S*/\S+\.(py|cpp|h)\S*", "", f"{type(cause).__name__}: {cause}")
        raise MeasurementError(CaseResult(status, " ".join(text.split())[:200])) from None


@functools.cache
def _cache_exporter_registries() -> None:
    """The exporters rebuild the same tables of operators on each call, which is half the cost of a small case."""
    from torch._export import utils
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    registry: Any = ONNXRegistry
    registry.from_torchlib = staticmethod(functools.cache(registry.from_torchlib))
    utils._materialize_cpp_cia_ops = functools.cache(utils._materialize_cpp_cia_ops)
    gc.freeze()
    gc.set_threshold(50_000)


def measure_cases(cases: Sequence[Case], route: str, sizes: str, device: str) -> list[CaseResult] | CaseResult:
    """Return a result for each case, or one result for a failure that any of them may have caused."""
    _cache_exporter_registries()
    small = [x.to(device) for case in cases for x in case.list_inputs()]
    large = [x.to(device) for case in cases for x in case.larger_inputs.get(sizes, case.list_inputs())]
    model = CaseModel(cases).to(device).eval()
    try:
        with torch.no_grad():
            build = (
                _compile_dynamo
                if route == "dynamo"
                else functools.partial(_compile_onnx, dynamo=route == "onnx-dynamo")
            )
            run = build(model, [x.clone() for x in small], large)
            if run is None:
                return [CaseResult("ok", "values not compared")] * len(cases)
            with _report_errors_as("run error"):
                outputs_by_size = [list(run(*inputs)) for inputs in ([small] if sizes == "fixed" else [small, large])]
    except MeasurementError as failure:
        return CaseResult(*failure.args[0])
    results = []
    for case in cases:
        errors = []
        for inputs, outputs in zip(
            (case.list_inputs(), case.larger_inputs.get(sizes, [])), outputs_by_size, strict=False
        ):
            for expected in replace(case, source=None).run_eager(inputs):
                errors.append(_compute_relative_error(outputs.pop(0).cpu(), expected, case.is_deterministic))
        results.append(
            CaseResult("wrong", f"off by {max(errors):.2g}") if max(errors) > TOLERANCE else CaseResult("ok")
        )
    return results


def _compute_relative_error(actual: torch.Tensor, expected: torch.Tensor, is_deterministic: bool) -> float:
    if expected.dim() == 0:  # Torch-TensorRT gives every such result one axis, whatever the operator.
        actual = actual.squeeze()
    if actual.shape != expected.shape:
        return float("inf")
    finite = expected.isfinite()
    if not is_deterministic or not finite.any():
        return 0.0
    difference = (actual - expected)[finite].abs().nan_to_num(float("inf"), float("inf"))
    return float(difference.max() / expected[finite].abs().max().clamp(min=1e-2))


def _find_dynamic_axes(small: torch.Tensor, large: torch.Tensor) -> list[int]:
    return [axis for axis in range(small.dim()) if small.size(axis) != large.size(axis)]


def _build_dynamic_shapes(small: Tensors, large: Tensors) -> Any:
    shapes = tuple(
        {
            axis: torch.export.Dim.DYNAMIC(min=low.size(axis), max=high.size(axis))
            for axis in _find_dynamic_axes(low, high)
        }
        for low, high in zip(small, large, strict=True)
    )
    return (shapes,) if any(shapes) else None


def _compile_dynamo(model: CaseModel, small: Tensors, large: Tensors) -> EngineFunction:
    frontend = backend_imports.import_torch_tensorrt()
    logging.disable(logging.CRITICAL)
    _get_builder()
    with _report_errors_as("export error"):
        program = torch.export.export(
            model, tuple(small), dynamic_shapes=_build_dynamic_shapes(small, large), strict=False
        )
    inputs = [
        frontend.Input(min_shape=low.shape, opt_shape=low.shape, max_shape=high.shape, dtype=low.dtype)
        if _find_dynamic_axes(low, high)
        else low
        for low, high in zip(small, large, strict=True)
    ]
    device_context = contextlib.nullcontext() if small[0].is_cuda else patch_frontend_for_cpu()
    with device_context, _report_errors_as("build error"), tempfile.TemporaryDirectory() as directory:
        compiled: torch.fx.GraphModule = frontend.dynamo.compile(
            program,
            arg_inputs=inputs,
            min_block_size=1,
            pass_through_build_failures=True,
            truncate_double=True,
            timing_cache_path=f"{directory}/timing",
        )
    graphs = [compiled, *(child for name, child in compiled.named_children() if "_run_on_gpu" in name)]
    fallback_operators = {
        str(node.target) for part in graphs for node in part.graph.nodes if node.op == "call_function"
    }
    if fallback_operators := {
        name for name in fallback_operators if not re.search("getitem|assert|sym_size|built-in", name)
    }:
        raise MeasurementError(CaseResult("fallback", ", ".join(sorted(fallback_operators))[:200]))
    return compiled


@functools.cache
def _get_builder() -> tuple[Any, Any]:
    """The builder is cached, as TensorRT reloads its kernel library whenever no other builder exists."""
    logger = backend_imports.import_tensorrt().Logger(backend_imports.import_tensorrt().Logger.ERROR)
    return backend_imports.import_tensorrt().Builder(logger), logger


def _compile_onnx(model: CaseModel, small: Tensors, large: Tensors, *, dynamo: bool) -> EngineFunction | None:
    names, file = [f"i{index}" for index in range(len(small))], io.BytesIO()
    with _report_errors_as("export error"):
        if dynamo:
            shapes = _build_dynamic_shapes(small, large)
            program: Any = torch.onnx.export(
                model, tuple(small), input_names=names, dynamic_shapes=shapes, verbose=False
            )
            file.write(program.model_proto.SerializeToString())
        else:
            axes = dict(zip(names, map(_find_dynamic_axes, small, large), strict=True))
            options: Any = {"input_names": names, "dynamic_axes": axes, "opset_version": 17, "dynamo": False}
            torch.onnx.export(model, tuple(small), file, **options)  # type: ignore[arg-type]
    with _report_errors_as("build error"):
        plan = _build_plan(file.getvalue(), dict(zip(names, zip(small, large, strict=True), strict=True)))
    if small[0].is_cuda:
        with _report_errors_as("run error"):
            return PlanRunner(backend_imports.import_tensorrt(), plan, names)
    return _create_onnxruntime_runner(file.getvalue(), names, small)


def _build_plan(model: bytes, inputs: dict[str, tuple[torch.Tensor, torch.Tensor]]) -> Any:
    builder, logger = _get_builder()
    network = builder.create_network(0)
    parser = backend_imports.import_tensorrt().OnnxParser(network, logger)
    if not parser.parse(model):
        error = parser.get_error(0)
        raise MeasurementError(
            CaseResult("build error", f"the parser refuses {error.node_operator()}: {error.desc()}"[:200])
        )
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    for tensor in map(network.get_input, range(network.num_inputs)):
        low, high = inputs[tensor.name]
        if tensor.is_shape_tensor:
            values = low.flatten().tolist()
            profile.set_shape_input(tensor.name, values, values, values)
        elif -1 in tuple(tensor.shape):
            profile.set_shape(tensor.name, low.shape, low.shape, high.shape)
    config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise MeasurementError(CaseResult("build error", "the engine build failed"))
    return plan


def _create_onnxruntime_runner(model: bytes, names: list[str], example: Tensors) -> EngineFunction | None:
    """Return None if ONNX Runtime cannot run `example`, which implies nothing about TensorRT."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL

    def run_session(*inputs: torch.Tensor) -> Tensors:
        feed = {entry.name: inputs[names.index(entry.name)].numpy() for entry in session.get_inputs()}
        return [torch.as_tensor(array) for array in session.run(None, feed)]

    try:
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        run_session(*example)
    except Exception:  # ONNX Runtime defines its own exception classes.
        return None
    return run_session
