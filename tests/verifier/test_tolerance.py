"""The bound of each element, the reported metrics, and the copy of the comparison in reproducers."""

import random

import pytest
import torch
from torch import nn
from verifier_support import build_edited_versions, build_source, run_verification, write_source

from trt_codemod.cli.verify_report import render_report
from trt_codemod.verifier.checks.arithmetic import RandomRounding, TensorCoreRounding
from trt_codemod.verifier.checks.comparison import Expected, compare_outputs
from trt_codemod.verifier.checks.noise import compute_outputs, measure_noise, try_compute_outputs
from trt_codemod.verifier.model.precision import get_input_dtype, use_precision
from trt_codemod.verifier.model.pytree import Call
from trt_codemod.verifier.protocol.jobs import Job, Outcome

PRECISIONS = ["fp32", "fp16", "bf16", "mixed"]


@pytest.fixture(autouse=True)
def seed_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


class Head(nn.Module):
    def __init__(self, decode, width=6):
        super().__init__()
        self.layers, self.decode = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, width)), decode

    def forward(self, x):
        return self.decode(self.layers(x) * 4)


class ToleranceCheck:
    def __init__(self, model, x, precision="fp32"):
        self.model, self.calls, self.job = model, [Call((x,), {})], Job("", precision=precision)
        self.expected = measure_noise(model, self.calls, compute_outputs(model, self.calls), precision)
        self.output = self.expected.outputs[0][0][1]

    def find_mismatch(self, actual):
        return compare_outputs(Outcome(), self.job, self.expected, 0, [actual])

    def compute_rounded_output(self):
        """Return the output in real low-precision arithmetic, which the random runs only simulate."""
        precision = self.job.precision
        mode = TensorCoreRounding() if precision == "fp32" else use_precision(self.model, precision)
        return try_compute_outputs(self.model, self.calls, get_input_dtype(precision), mode)[0][0][1]


def decode_boxes(x):
    return torch.cat([x[..., :4].sigmoid() * 640, x[..., 4:].sigmoid()], -1)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("seed", range(6))
def test_a_large_channel_does_not_mask_an_error_in_a_small_one(precision, seed):
    generator = random.Random(seed)
    shape = [generator.choice([1, 2, 9]) for _ in range(seed % 4)]
    axis = generator.randint(0, len(shape))
    model = Head(lambda x: decode_boxes(x).movedim(-1, axis))
    comparison = ToleranceCheck(model, torch.randn(*shape, 16), precision)
    assert comparison.expected.overflow is None
    assert not comparison.find_mismatch(comparison.compute_rounded_output())
    mutant = comparison.output.clone()
    mutant.select(axis, 5).add_(0.2 if precision == "bf16" else 0.03)
    assert "is off by" in comparison.find_mismatch(mutant)


@pytest.mark.parametrize("offset", [-80, 1000, -20000])
@pytest.mark.parametrize("location", ["after", "bias", "before-resize"])
def test_a_common_offset_does_not_mask_an_error(offset, location):
    decoders = {
        "after": lambda x: x + offset,
        "bias": lambda x: x,
        "before-resize": lambda x: nn.functional.interpolate(x[None] + offset, scale_factor=2, mode="linear"),
    }
    model = Head(decoders[location], 50)
    if location == "bias":
        model.layers[2].bias += offset / 4
    comparison = ToleranceCheck(model, torch.randn(8, 16))
    assert not comparison.find_mismatch(comparison.compute_rounded_output())
    assert "is off by" in comparison.find_mismatch(comparison.output + 0.03 + abs(offset) * 1e-5)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize(
    "decode",
    [
        lambda x: x.masked_fill(torch.arange(6) > 3, -5000),
        lambda x: x.masked_fill(torch.arange(6) > 3, -1e4),
        lambda x: torch.cat([x[:, :4], x[:, 4:] * 2000 - 3e4], 1),
    ],
    ids=["fill-above-threshold", "fill-below-threshold", "values-below-threshold"],
)
def test_large_negative_values_are_compared_and_increase_no_other_bound(decode, precision):
    comparison = ToleranceCheck(Head(decode), torch.randn(32, 16), precision)
    assert not comparison.find_mismatch(comparison.compute_rounded_output())
    for channel, error in [(0, 0.05), (5, 500)]:
        assert "is off by" in comparison.find_mismatch(comparison.output + error * (torch.arange(6) == channel))


def test_a_relu_output_near_zero_may_become_positive():
    comparison = ToleranceCheck(Head(torch.relu, 64), torch.randn(2000, 16))
    rounded = comparison.compute_rounded_output()
    assert ((comparison.output == 0) & (rounded > 0)).any()
    assert not comparison.find_mismatch(rounded)


def test_an_overflow_in_a_small_channel_is_not_measured_as_noise():
    def decode_with_overflow(x):
        large = x[:, 4:] * 3000
        return torch.cat([x[:, :4].sigmoid() * 640, large / large.square().sum(1, keepdim=True).sqrt()], 1)

    overflow = ToleranceCheck(Head(decode_with_overflow), torch.randn(32, 16), "fp16").expected.overflow
    assert "output at index 4 of axis 1 is off by" in overflow[1]


def test_a_model_with_a_higher_order_operator_has_its_noise_measured():
    model = Head(lambda x: torch.cond(x.sum() > 0, decode_boxes, lambda x: decode_boxes(-x), (x,)))
    comparison = ToleranceCheck(model, torch.randn(4, 16))
    assert "is off by" in comparison.find_mismatch(comparison.output + 0.03 * (torch.arange(6) == 5))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_fused_attention_in_half_precision_has_finite_noise(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("cuDNN's attention needs a GPU")
    model = Head(lambda x: nn.functional.scaled_dot_product_attention(x, x, x), 16).to(device)
    comparison = ToleranceCheck(model, torch.randn(2, 4, 24, 16, device=device), "fp16")
    assert comparison.expected.noise[0, "output"].allowance is not None
    assert not comparison.find_mismatch(comparison.compute_rounded_output())


def test_a_rewrite_has_its_noise_measured_if_the_original_does_not_run_in_half(cpu_batch, project):
    forward = "y = x @ torch.eye(8)\nreturn torch.cat([y[:4] * 640, y[4:]])"
    recipe = write_source(build_source(forward, inputs="(torch.randn(8),)"))
    for error, status in [(0, "checked"), (0.1, "wrong")]:
        rewritten = ("torch.eye(8)", f"torch.eye(8, dtype=x.dtype) + {error} * torch.jit.is_tracing()")
        options = {"targets": ("onnx",), "narrow": False, "job": {"precision": "fp16"}}
        assert (
            run_verification(cpu_batch, recipe, build_edited_versions(recipe, rewritten), **options)
            .routes[0]
            .after.outcome.status
            == status
        )


def test_random_rounding_is_deterministic_and_preserves_exact_values_and_the_rng_state():
    x, exact = torch.randn(8, 8), torch.tensor([[0.0, -0.0, 1.0, 37.0, -torch.inf, torch.finfo().min]]).T
    state = torch.get_rng_state()

    def multiply_matrices(left, right, seed):
        with RandomRounding(seed):
            return left @ right

    assert torch.equal(multiply_matrices(x, x, 0), multiply_matrices(x, x, 0))
    assert not torch.equal(multiply_matrices(x, x, 0), multiply_matrices(x, x, 1))
    assert torch.equal(multiply_matrices(exact, torch.ones(1, 1), 0), exact)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("label", "shape", "agreement"),
    [
        ("output", (2, 2), 0.5),
        ("output['logits']", (1, 2, 2), 0.5),
        ("output['logits']", (1, 2, 1, 2), 0.5),
        ("output['last_hidden_state']", (1, 2, 2), None),
        ("output", (1, 2, 1, 2), None),
        ("output", (4, 1), None),
    ],
)
def test_compare_outputs_records_the_similarity_metrics(label, shape, agreement):
    expected, actual = torch.tensor([[3.0, 0, 0, 4], [3, 0, 0, -4]]).view(2, *shape)
    outcome = Outcome()
    assert compare_outputs(outcome, Job(""), Expected([[(label, expected)]], {}), 0, [actual])
    assert (outcome.error, outcome.top1_agreement) == (8, agreement)
    assert outcome.cosine_similarity == pytest.approx(-7 / 25)


def test_the_report_and_the_reproducer_use_the_bound_of_each_element(cpu_batch, project):
    forward = """
    y = self.linear(x).sigmoid()
    scores = y[:, 4:] + 0.02 if torch.jit.is_tracing() else y[:, 4:]
    return torch.cat([y[:, :4] * 640, scores], 1)
    """
    recipe = write_source(build_source(forward, init="self.linear = nn.Linear(8, 6)"))
    report = run_verification(
        cpu_batch, recipe, targets=("onnx",), narrow=False, job={"reproducer": project / "report"}
    )
    outcome = report.to_json()["routes"][0]["after"]["outcome"]
    assert (outcome["status"], outcome["top1_agreement"]) == ("wrong", 1)
    assert outcome["error"] == pytest.approx(0.02, rel=0.01)
    assert "cosine similarity 1.000000, top-1 agreement 100%" in render_report(report)
    script = (project / "report/onnx/reproduce.py").read_text()
    namespace = {"__file__": str(project / "report/onnx/reproduce.py")}
    exec(script[: script.index("import functools")], namespace)
    ((_, output, bound),) = namespace["data"]["calls"][0][1]
    assert not namespace["describe_mismatch"](output, output * (1 + 1e-4), bound)
    assert "is off by 0.02" in namespace["describe_mismatch"](output, output + 0.02 * (torch.arange(6) > 3), bound)
