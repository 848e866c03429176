"""Builds small models from source, rewrites them, and runs both versions."""

import textwrap
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import torch
from model_loading import assert_same, clone_inputs, create_onnx_runner, flatten_values, load_module
from model_loading import unload_module as unload_module

from trt_codemod.config.options import Options
from trt_codemod.core.routes import TARGETS
from trt_codemod.linter.linter import Linter

NONEXISTENT_PATH = Path("/nonexistent/directory/model.py")
HEADER = "import torch\nimport torch.nn.functional as F\nfrom torch import Tensor, nn\n"


def build_model_source(body, arguments="x", init="", top="", inputs=""):
    """A file whose `Model.forward` has `body`."""
    parts = [HEADER, textwrap.dedent(top).strip() + "\n" if top else ""]
    lines = ["class Model(nn.Module):"]
    if init:
        lines += ["    def __init__(self):", "        super().__init__()", _indent_block(init), ""]
    parts.append("\n".join([*lines, f"    def forward(self, {arguments}):", _indent_block(body), ""]))
    parts.append(f"def inputs():\n    return ({inputs},)\n" if inputs else "")
    return "\n\n".join(filter(None, parts))


def _indent_block(block):
    return textwrap.indent(textwrap.dedent(block).strip("\n").rstrip(), " " * 8)


@dataclass(frozen=True)
class Variant:
    """One variant of the code that a rule reports. The tests run it on the CPU, and benchmarks/forms.py on the GPU."""

    name: str
    rule: str
    body: str
    inputs: str = "torch.randn(3, 6, 8)"
    arguments: str = "x"
    init: str = ""
    top: str = ""
    unsafe: bool = False
    dynamic: dict = field(default_factory=dict)
    """Other inputs, by the axes of the first input in which they differ, such as `{(0,): "torch.randn(5, 6, 8)"}`."""
    targets: tuple = TARGETS
    """The fix is written for these, and is compiled on their routes only."""
    sets: tuple = ()
    """Further inputs, for an engine whose sizes vary."""

    @property
    def source(self):
        sets = f"\n\ndef input_sets():\n    return [{', '.join(f'({inputs},)' for inputs in self.sets)}]\n"
        return build_model_source(self.body, self.arguments, self.init, self.top, self.inputs) + sets * bool(self.sets)

    @property
    def options(self):
        selection = {"targets": self.targets, "extend_select": frozenset({self.rule}), "dynamic": bool(self.sets)}
        return {"unsafe_fixes": self.unsafe, **selection}


def analyse_source(source, **options):
    return Linter(Options(**options)).analyse_source(NONEXISTENT_PATH, source)


def collect_findings(source, **options):
    return analyse_source(source, **options).findings


def rewrite_source(source, **options):
    return analyse_source(source, **options).apply_fixes().text


def rewrite_body(body, arguments="x", init="", top="", **options):
    """The body of `forward` after the rewrite, without its indentation."""
    text = rewrite_source(build_model_source(body, arguments, init, top), **options)
    return textwrap.dedent(text[text.rindex(f"def forward(self, {arguments}):") :].partition("\n")[2]).strip("\n")


def instantiate_model(source):
    module = load_module(source)
    torch.manual_seed(0)
    return module.Model().eval(), module.inputs()


def record_behaviour(source):
    """Outputs, inputs and state over two calls."""
    model, inputs = instantiate_model(source)
    with torch.no_grad():
        return [flatten_values([model(*inputs), inputs, model.state_dict()]) for _ in range(2)]


def capture_model(route, model, inputs, axes=()):
    """Return `model` captured for `route`, as a callable. `axes` of the first input are dynamic."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if route == "script":
            return torch.jit.script(model)
        if route == "trace":
            return torch.jit.trace(model, clone_inputs(inputs), check_trace=False)
        if route == "export":
            shapes = [dict.fromkeys(axes, torch.export.Dim.DYNAMIC), *[None] * (len(inputs) - 1)]
            return torch.export.export(
                model, clone_inputs(inputs), dynamic_shapes=tuple(shapes) if axes else None
            ).module()
        return create_onnx_runner(model, inputs, [axes])


def check_route(before, after, route, axes=(), other_inputs=None):
    """Where `route` gets the original right, or the rewrite at all, the rewrite must equal the original in eager."""
    original, inputs = instantiate_model(before)
    test_inputs = inputs if other_inputs is None else (eval(other_inputs), *inputs[1:])
    tolerance = 1e-5  # some variants sum in another order once captured
    with torch.no_grad():
        expected = original(*clone_inputs(test_inputs))
        try:
            captured = capture_model(route, instantiate_model(after)[0], inputs, axes)
        except Exception:
            try:
                assert_same(
                    capture_model(route, original, inputs, axes)(*clone_inputs(test_inputs)), expected, tolerance
                )
            except Exception:
                return False
            raise
        assert_same(captured(*clone_inputs(test_inputs)), expected, tolerance)
    return True
