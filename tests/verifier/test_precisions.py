"""Half and mixed precision: the reference is float32, and noise that dominates an output is a failure."""

import json
from pathlib import Path

import onnx
import pytest
import torch
from torch import nn
from verifier_support import build_edited_versions, build_source, run_verification, write_source

import trt_codemod
from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.checks.arithmetic import TensorCoreRounding
from trt_codemod.verifier.checks.comparison import compare_outputs
from trt_codemod.verifier.checks.noise import compute_outputs, measure_noise
from trt_codemod.verifier.model.pytree import Call
from trt_codemod.verifier.protocol.jobs import Job, Outcome

pytestmark = pytest.mark.usefixtures("project")

BLOCKERS = Path(__file__).parents[2] / "benchmarks" / "blockers"
LINEAR = "self.linear = nn.Linear(8, 8)"


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.linear, self.function = nn.Linear(32, 32), function

    def forward(self, x):
        return self.function(self.linear(x))


def compute_expected(model, precision, *inputs):
    calls = [Call((x,), {}) for x in inputs]
    with torch.no_grad():
        return measure_noise(model.eval(), calls, compute_outputs(model, calls), precision)


def normalise_rows(x):
    return x * x.pow(2).mean(-1, keepdim=True).rsqrt()


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.mark.parametrize(("name", "code", "cause"), [("rms_norm", 1, "overflow"), ("rms_norm_fixed", 0, "")])
def test_an_overflow_fails_in_the_precision_that_the_recipe_names(cpu_batch, name, code, cause):
    report = run_verification(cpu_batch, BLOCKERS / f"{name}.py", targets=("dynamo",), narrow=False)
    assert (report.precision, report.exit_code, report.routes[0].after.outcome.cause) == ("fp16", code, cause)


@pytest.mark.parametrize("fixes_overflow", [True, False])
def test_a_rewrite_that_is_equal_in_float32_can_fix_or_cause_an_overflow(cpu_batch, fixes_overflow):
    half, upcast = "x.pow(2).mean(-1, True).rsqrt()", "x.float().pow(2).mean(-1, True).rsqrt().to(x.dtype)"
    old, new = (half, upcast) if fixes_overflow else (upcast, half)
    recipe = write_source(build_source(f"return x * {old}", inputs="torch.randn(3, 8) * 500", top='PRECISION = "fp16"'))
    (route,) = run_verification(
        cpu_batch, recipe, build_edited_versions(recipe, (old, new)), targets=("onnx",), narrow=False
    ).routes
    failing, passing = (route.before, route.after) if fixes_overflow else (route.after, route.before)
    assert (failing.outcome.cause, passing.outcome.status) == ("overflow", "checked")


@pytest.mark.parametrize("target", ["dynamo", "onnx"])
def test_a_fix_that_upcasts_only_for_one_target_prevents_the_overflow(cpu_batch, target):
    recipe = write_source((BLOCKERS / "rms_norm.py").read_text())
    trt_codemod.apply(recipe, target=target, precision="fp16")
    assert run_verification(cpu_batch, recipe, targets=(target,), narrow=False).exit_code == 0


@pytest.mark.parametrize(("precision", "overflows"), [("fp16", True), ("bf16", False), ("mixed", False)])
def test_one_outlier_among_many_rows_overflows_only_in_float16(precision, overflows):
    rows = torch.randn(2, 500, 32)
    rows[1, 7] *= 2000
    overflow = compute_expected(Function(normalise_rows), precision, *rows).overflow
    assert (overflow and overflow[0]) == (1 if overflows else None)


def test_a_model_that_is_built_in_half_precision_is_compared_with_float32():
    expected = compute_expected(Function(normalise_rows).half(), "fp16", torch.randn(4, 32).half() * 2000)
    assert expected.outputs[0][0][1].dtype == torch.float32
    assert "off by" in expected.overflow[1]


@pytest.mark.parametrize("precision", ["fp16", "bf16", "mixed"])
@pytest.mark.parametrize(
    "create_model",
    [
        lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64), 4, enable_nested_tensor=False),
        lambda: nn.Sequential(*(layer for _ in range(6) for layer in (nn.Linear(32, 32), nn.GELU(), nn.LayerNorm(32)))),
        lambda: Function(lambda x: x.softmax(-1)),
        lambda: Function(lambda x: x.masked_fill(torch.arange(32) > 9, torch.finfo(x.dtype).min)),
        lambda: Function(lambda x: x + (torch.arange(32) > 9).to(x.dtype) * -1e4),
    ],
    ids=["transformer", "deep", "softmax", "least-value", "additive-mask"],
)
def test_a_stable_model_does_not_overflow_and_a_wrong_element_is_detected(create_model, precision):
    expected = compute_expected(create_model(), precision, torch.randn(6, 32))
    assert expected.overflow is None
    (outputs,) = expected.outputs
    wrong = outputs[0][1].clone()
    wrong[0, 0] += wrong[:, :10].abs().max() / 2
    assert "is off by" in compare_outputs(Outcome(), Job("", precision=precision), expected, 0, [wrong])


def test_a_discontinuity_is_tolerated_only_near_its_threshold_and_up_to_its_magnitude():
    weight, x = torch.randn(32, 32), torch.randn(4000, 32)
    model = Function(lambda x: x + 3 * (x @ weight > 0))
    expected = compute_expected(model, "fp32", x)
    output = expected.outputs[0][0][1]
    with torch.no_grad():
        margins = (model.linear(x) @ weight).abs().flatten()
        with TensorCoreRounding():
            rounded = model(x)
    assert expected.noise_dominated == set()
    assert ((rounded - output).abs() > 2).sum() > 3
    assert not compare_outputs(Outcome(), Job(""), expected, 0, [rounded])

    def find_mismatch(indices, jump):
        mutant = output.clone()
        mutant.view(-1)[indices] += jump
        return compare_outputs(Outcome(), Job(""), expected, 0, [mutant])

    assert not find_mismatch(margins.argmin(), 3.0)
    assert "is off by" in find_mismatch(margins.argmin(), 6.0)
    assert "is off by" in find_mismatch(margins.argmax(), 3.0)
    assert "is off by" in find_mismatch(margins.argmax(), 0.1)


def test_rounding_noise_that_dominates_a_float32_output_is_not_tolerated():
    expected = compute_expected(Function(lambda x: (x * 1e4).sin()), "fp32", torch.randn(6, 32))
    assert (expected.overflow, expected.noise_dominated) == (None, {"output"})
    (outputs,) = expected.outputs
    assert "is off by" in compare_outputs(Outcome(), Job(""), expected, 0, [outputs[0][1] + 0.3])


@pytest.mark.parametrize(
    ("precision", "inputs", "weights"),
    [("bf16", "BFLOAT16", "BFLOAT16"), ("mixed", "FLOAT", "FLOAT16")],
)
def test_the_exported_model_has_the_precision(cpu_batch, project, precision, inputs, weights):
    recipe = write_source(build_source("return self.linear(x).softmax(-1)", init=LINEAR))
    report = run_verification(cpu_batch, recipe, targets=("onnx",), job={"precision": precision, "save": project})
    assert report.exit_code == 0, report
    graph = onnx.shape_inference.infer_shapes(onnx.load(f"recipe.onnx.{precision}.onnx")).graph
    kinds = {value.name: onnx.TensorProto.DataType.Name(value.type.tensor_type.elem_type) for value in graph.value_info}
    (product,) = [node for node in graph.node if node.op_type == "Gemm"]
    assert onnx.TensorProto.DataType.Name(graph.input[0].type.tensor_type.elem_type) == inputs
    assert kinds[product.output[0]] == weights
    assert json.loads(Path(f"recipe.onnx.{precision}.json").read_text())["precision"] == precision


@pytest.mark.parametrize(
    ("declared", "job", "precision"),
    [
        ('"bf16"', {"default_precision": "fp16"}, "bf16"),
        ('"bf16"', {"precision": "fp32"}, "fp32"),
        ("torch.float16", {}, "fp16"),
        ("4", {"default_precision": "mixed"}, "mixed"),
    ],
)
def test_precision_precedence_is_option_then_recipe_then_configuration(cpu_batch, declared, job, precision):
    recipe = write_source(build_source("return x * 2", top=f"PRECISION = {declared}"))
    assert cpu_batch.get_reference(Job(str(recipe), **job)).precision == precision


def test_an_unknown_precision_in_a_recipe_is_an_error(cpu_batch):
    with pytest.raises(CodemodError, match="PRECISION is 'fp61'; choose from fp32, fp16, bf16, mixed"):
        run_verification(cpu_batch, write_source(build_source("return x * 2", top='PRECISION = "fp61"')))
