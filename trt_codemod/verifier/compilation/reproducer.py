"""Writes a script that repeats one compile with only PyTorch and TensorRT, for a report upstream."""

import enum
import inspect
from types import ModuleType
from typing import Any

import torch

from trt_codemod.verifier.checks import elementwise
from trt_codemod.verifier.checks.comparison import Expected
from trt_codemod.verifier.model.export_wrapper import clone_tensors
from trt_codemod.verifier.protocol.environment import Environment
from trt_codemod.verifier.routes import builder, engine_runner
from trt_codemod.verifier.routes.interface import Compiler
from trt_codemod.verifier.routes.onnx import OnnxRoute

_HEAD = '''"""{label}

Seen with {versions}.
The model and data.pt, with the inputs, the eager outputs and the error allowed at each element, are in its directory.
"""

import sys
from pathlib import Path

import torch

here = Path(__file__).parent
data = torch.load(here / "data.pt")
'''

_IMPORT = """
{workaround}import torch_tensorrt

ranges = {ranges}  # For each input whose size varies: its minimum, optimal and maximum shape.
example = [x.cuda() for x in data["example"]]
for index, (low, optimal, high) in ranges.items():
    example[index] = torch_tensorrt.Input(min_shape=low, opt_shape=optimal, max_shape=high, dtype=example[index].dtype)
"""

_RTX_WORKAROUND = 'sys.modules["tensorrt.plugin"] = None  # TensorRT-RTX 1.4 ships one that cannot be imported.\n'

_TORCHSCRIPT = """model = torch.jit.load(here / "model.ts", map_location="cuda")
built = torch_tensorrt.compile(model, ir="ts", inputs=example, **settings)
"""

_DYNAMO = """program = torch.export.load(here / "model.pt2")
built = torch_tensorrt.dynamo.compile(program, arg_inputs=example, pass_through_build_failures=True, **settings)
"""

_ONNX = """
import {package} as trt

shapes, values = {profile}
network = Network(trt, here / "model.onnx", settings.get("strongly_typed", False))
plan = network.build_engine(settings, shapes, values)
if not torch.cuda.is_available():
    sys.exit("the engine was built; running it needs a GPU")
built = PlanRunner(trt, plan, {names})
"""

_TAIL = """
for inputs, expected in data["calls"]:
    result = torch.utils._pytree.tree_leaves(built(*(x.cuda() for x in inputs)))
    for actual, (label, output, bound) in zip([x for x in result if torch.is_tensor(x)], expected, strict=True):
        assert actual.shape == output.shape, f"{label} has the shape {list(actual.shape)}, not {list(output.shape)}"
        mismatch = describe_mismatch(output, actual.cpu(), bound)
        assert not mismatch, f"{label} is not close to eager PyTorch: it {mismatch}"
print("TensorRT agrees with eager PyTorch")
"""


def write_reproducer(compiler: Compiler, expected: Expected, environment: Environment) -> None:
    job, wrapper = compiler.job, compiler.wrapper
    assert job.reproducer is not None
    job.reproducer.mkdir(parents=True, exist_ok=True)
    compiler.save_captured_model(job.reproducer)
    calls = []
    for call_index, (call, outputs) in enumerate(zip(wrapper.calls, expected.outputs, strict=True)):
        tensors = [(label, x.cpu()) for label, x in outputs if isinstance(x, torch.Tensor)]
        bounded = [(label, x, expected.compute_bound(job, call_index, label, x)) for label, x in tensors]
        calls.append(([x.cpu() for x in clone_tensors(call)], bounded))
    torch.save(
        {"example": [x.cpu() for x in wrapper.get_example_tensors()], "calls": calls}, job.reproducer / "data.pt"
    )
    (job.reproducer / "reproduce.py").write_text(_build_script(compiler, environment), encoding="utf-8")


def _build_script(compiler: Compiler, environment: Environment) -> str:
    job, wrapper = compiler.job, compiler.wrapper
    arguments = compiler.get_arguments() if environment.can_compile(job.route) else {}
    label = job.label.replace("\\", "\\\\").replace('"', "'")
    head = _HEAD.format(label=label, versions=environment.describe_toolchain()) + _get_module_source(elementwise)
    settings = (
        "\nsettings = {" + ", ".join(f"{key!r}: {_format_literal(value)}" for key, value in arguments.items()) + "}\n"
    )
    if isinstance(compiler, OnnxRoute):
        package = "tensorrt_rtx" if environment.rtx else "tensorrt"
        build = _ONNX.format(package=package, profile=compiler.get_optimization_profile(), names=wrapper.input_names)
        return head + _get_module_source(builder) + _get_module_source(engine_runner) + settings + build + _TAIL
    ranges = {index: wrapper.get_shape_range(index) for index, axes in enumerate(wrapper.ranges) if axes}
    head += _IMPORT.format(workaround=_RTX_WORKAROUND if environment.rtx else "", ranges=ranges)
    return head + settings + (_DYNAMO if job.route == "dynamo" else _TORCHSCRIPT) + _TAIL


def _format_literal(value: Any) -> str:
    return f"torch_tensorrt.{type(value).__name__}.{value.name}" if isinstance(value, enum.Enum) else repr(value)


def _get_module_source(module: ModuleType) -> str:
    """Return the source of `module` without its docstring, so that the script runs the code that built the engine."""
    return inspect.getsource(module).replace(f'"""{module.__doc__}"""\n', "", 1) + "\n"
