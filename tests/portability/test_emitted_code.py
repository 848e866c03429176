"""Rewritten code on whichever torch is installed. `.ci/run` also runs this file on the newest release."""

import sys
import warnings
from pathlib import Path

import pytest
import torch
from onnx.reference import ReferenceEvaluator

import trt_codemod
from trt_codemod.codemods import RULES
from trt_codemod.linter.rule_samples import rewrite_sample

sys.path.insert(0, str(Path(__file__).parents[1] / "rules"))
from execution_modes import run_execution_modes
from model_loading import clone_inputs, load_module

HEADER = "import torch\nfrom torch import nn\n\n\nclass Model(nn.Module):\n    def forward(self, x):\n"
INPUTS = "\n\ndef inputs():\n    return (torch.randn(3, 6, 8),)\n"
DEFAULT_REWRITES = {
    "%": "return x[:, : x.size(1) % 4]",
    "y[:, 1:3] =": "y = x.sin()\n        y[:, 1:3] = x[:, :2] * 2\n        return y",
    ".chunk(2": "first, second = x.chunk(2, -1)\n        return first * second",
}
VALUE_CHECK = f"""{HEADER}\
        if x.isnan().any():
            raise ValueError("the input holds NaN")
        return x * 2
{INPUTS}"""


def rewrite_with_default_options(pattern):
    original = f"{HEADER}        {DEFAULT_REWRITES[pattern]}\n{INPUTS}"
    rewritten = trt_codemod.rewrite(original)
    assert pattern not in rewritten.partition("class Model")[2]
    return original, rewritten


@pytest.mark.parametrize("pattern", DEFAULT_REWRITES)
def test_a_default_rewrite_runs_compiles_and_exports(pattern):
    modes = ["eager", "gradients", "compile", "strict export", "dynamic export"]
    assert run_execution_modes(*rewrite_with_default_options(pattern), modes) == dict.fromkeys(modes, "")


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("pattern", DEFAULT_REWRITES)
def test_a_default_rewrite_exports_to_onnx(pattern, dynamo, tmp_path):
    original, rewritten = map(load_module, rewrite_with_default_options(pattern))
    inputs, path = original.inputs(), str(tmp_path / "model.onnx")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(rewritten.Model().eval(), clone_inputs(inputs), path, input_names=["x"], dynamo=dynamo)
    (output,) = ReferenceEvaluator(path).run(None, {"x": inputs[0].numpy()})
    torch.testing.assert_close(torch.tensor(output), original.Model()(*inputs))


def test_torch_compile_keeps_a_check_that_an_export_skips():
    rewritten = load_module(trt_codemod.rewrite(VALUE_CHECK, select="value-check", unsafe_fixes=True))
    has_nan = torch.full((3, 6, 8), float("nan"))
    assert torch.export.export(rewritten.Model(), rewritten.inputs()).module()(has_nan).isnan().all()
    with pytest.raises(ValueError, match="holds NaN"):
        torch.compile(rewritten.Model(), backend="eager")(has_nan)


@pytest.mark.skipif(
    hasattr(torch.jit, "script"), reason="tests/rules/test_variants.py covers this release in more modes"
)
@pytest.mark.parametrize("rule", RULES.values(), ids=lambda rule: rule.name)
def test_a_rewritten_sample_runs_without_torchscript(rule):
    results = run_execution_modes(*rewrite_sample(rule), ["eager", "compile", "strict export", "dynamic export"])
    assert results["eager"] == ""
    assert {mode: error for mode, error in results.items() if error} == {}
