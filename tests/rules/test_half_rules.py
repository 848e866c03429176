"""The rules for numbers that leave the range of half precision."""

import random

import pytest
import torch
from harness import assert_same, build_model_source, capture_model, collect_findings, instantiate_model, rewrite_source
from rule_tester import RuleTester
from variants_half import VARIANTS

ARGUMENTS = "x: Tensor, y: Tensor"
SQUARES, NORM, LOGITS, CONSTANT, EPSILON = (
    RuleTester(f"half-{name}", ARGUMENTS) for name in ("squares", "norm", "logits", "constant", "epsilon")
)
FP16_OPTIONS = {"profile": None, "precision": "fp16", "targets": ("dynamo", "onnx")}


@pytest.mark.parametrize(
    ("tester", "before", "after"),
    [
        (SQUARES, "return x / x.pow(2).mean().sqrt()", "return _narrowed(x / _widened(x).pow(2).mean().sqrt(), x)"),
        (SQUARES, "return y / x.var().sqrt()", "return y / _narrowed(_widened(x).var().sqrt(), x)"),
        (SQUARES, "return (x * x).sum().float().sqrt()", "return (_widened(x) * x).sum().float().sqrt()"),
        (SQUARES, "return ((x - y) ** 2).sum() ** 0.5", "return _narrowed((_widened(x - y) ** 2).sum() ** 0.5, x - y)"),
        (
            SQUARES,
            "s = x.square().mean()\ns += 1e-6\nreturn s.rsqrt()",
            "s = _widened(x).square().mean()\ns += 1e-6\nreturn _narrowed(s.rsqrt(), x)",
        ),
        (NORM, "return F.normalize(self.f(x), dim=-1)", "return _normalize(self.f(x), dim=-1)"),
        (NORM, "return torch.cosine_similarity(x, y)", "return _cosine_similarity(x, y)"),
        (NORM, "return x / x.norm(dim=1)", "return _narrowed(x / _widened(x).norm(dim=1), x)"),
        (LOGITS, "return (x @ y / 8).softmax(-1)", "return _narrowed((_logits(x, y) / 8).softmax(-1), x)"),
        (
            LOGITS,
            "return x.bmm(y).softmax(-1, dtype=torch.float)",
            "return _logits(x, y).softmax(-1, dtype=torch.float)",
        ),
        (CONSTANT, "return x + -1e9 * (1 - y)", "return x + _times(1 - y, -1e9)"),
        (CONSTANT, "return x.masked_fill(y > 0, -2**32)", "return x.masked_fill(y > 0, _in_range(float(-(2**32)), x))"),
        (
            CONSTANT,
            "return torch.full([2], -1e9, dtype=y.dtype)",
            "return torch.full([2], _in_range(-1e9, y), dtype=y.dtype)",
        ),
        (EPSILON, "return x / y.sum().clamp(min=1e-9)", "return x / y.sum().clamp(min=_in_range(1e-9, y))"),
        (EPSILON, "return (x + 1e-10).log()", "return _narrowed((_widened(x) + 1e-10).log(), x)"),
    ],
)
def test_safe_fix(tester, before, after):
    tester.assert_rewrite(before, after)


def test_the_fix_is_unsafe_where_another_tensor_may_determine_the_dtype():
    after = "return _narrowed((_logits(x, x.mT) + y).softmax(-1), x)"
    LOGITS.assert_rewrite("return (x @ x.mT + y).softmax(-1)", after, assumes="has the dtype of `x`")


@pytest.mark.parametrize(
    ("tester", "body"),
    [
        (CONSTANT, "return torch.where(y > 0, x, -1e9)"),
        (CONSTANT, "return x.where(y > 0, -1e9)"),
        (CONSTANT, "return x + x.new_full([1], -1e9)"),
        (SQUARES, "return x.pow(2).mean().sqrt().nan_to_num(posinf=0.0)"),
        (NORM, "return F.normalize(x).isnan()"),
        (LOGITS, "return torch.nan_to_num((x @ y).softmax(-1))"),
        (EPSILON, "z = x / (y + 1e-9)\nreturn torch.where(z.isfinite(), z, x)"),
    ],
)
def test_the_fix_is_unsafe_where_code_may_rely_on_an_overflow(tester, body):
    (finding,) = tester.check_body(body)
    assert finding.fix == "unsafe"
    assert "no code relies on the infinity or NaN" in finding.reason


def test_infinities_in_a_fully_masked_row_are_preserved():
    inputs = "torch.randn(2, 6).half(), torch.tensor([[1.0], [0.0]]).half()"
    CONSTANT.assert_equivalent("return (x + (1 - y) * -1e9).softmax(-1).nan_to_num()", inputs, ("trace", "export"))


def test_an_integer_constant_does_not_promote_an_integer_tensor():
    assert CONSTANT.check_body("return torch.where(y > 0, x, -2**32), x.masked_fill(y > 0, -2**60)") == []


def test_the_fix_is_unsafe_where_one_branch_casts():
    body = "s = x @ y\nif self.upcast:\n    s = s.float()\nreturn s.softmax(-1)"
    assert [finding.fix for finding in LOGITS.check_body(body)] == ["unsafe"]


@pytest.mark.parametrize(
    ("tester", "body", "reason"),
    [
        (SQUARES, "v = x.pow(2).mean()\nreturn v.sqrt(), v", "reads `v` too"),
        (SQUARES, "v = x.pow(2).mean()\nfor _ in range(2):\n    y = y * v\nreturn v.sqrt(), y", "reads `v` too"),
        (SQUARES, "v = x.pow(2).mean()\ndel x\nreturn v.sqrt()", "no variable shows"),
        (SQUARES, "v = y\nif self.a:\n    z = x * 2\n    v = z.pow(2)\nreturn v.sqrt()", "no variable shows"),
        (LOGITS, "s = x @ y\nreturn s.softmax(-1).to(s.dtype)", "reads `s` too"),
    ],
)
def test_reported_without_a_fix(tester, body, reason):
    tester.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "z = x.to(torch.float32)\nreturn z * torch.rsqrt(z.pow(2).mean(-1) + 1e-12)",
        "return (x.float() - y).square().mean().sqrt()",
        "return (x - y).pow(2).mean()",
        "return torch.sqrt(1 - x**2)",
        "return x * (x.size(0) ** 2 + 1) ** 0.5",
        "return x / self.w.pow(2).sum().sqrt()",
        "return x.long().pow(2).sum().sqrt()",
        "return self.norm(x), self.block.norm(x)",
        "return F.normalize(x.float()), x.norm(dtype=torch.float32)",
        "return (x.float() @ y.float()).softmax(-1), x.softmax(-1) @ y",
        "return x + (1 - y) * -1e4, x.masked_fill(y > 0, float('-inf'))",
        "return x.masked_fill(y > 0, torch.finfo(x.dtype).min)",
        "return y.float() * -1e9, y.long() * 100000, torch.full([2], -1e9), torch.where(y > 0, 0.0, -1e9)",
        "return x / (y + 1e-6), x / (y.float() + 1e-9), x + 1e-9, x / (x.size(0) + 1e-9)",
    ],
)
def test_no_findings(body):
    assert (
        collect_findings(build_model_source(body, ARGUMENTS, "self.w = nn.Parameter(torch.ones(3))"), **FP16_OPTIONS)
        == []
    )


def test_a_function_whose_callers_cast_is_not_reported():
    top = "def rms(t):\n    return t * t.pow(2).mean().rsqrt()"
    assert SQUARES.check_body("return rms(x.float())", top=top) == []
    assert len(SQUARES.check_body("return rms(x.float()), rms(y)", top=top)) == 1


def test_an_epsilon_is_resolved_through_the_constructor():
    source = build_model_source("return x / (y + self.eps)", ARGUMENTS, "self.eps = eps")
    for default, count in (("1e-12", 1), ("1e-5", 0)):
        assert (
            len(collect_findings(source.replace("__init__(self)", f"__init__(self, eps={default})"), **FP16_OPTIONS))
            == count
        )


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
def test_no_findings_unless_the_precision_is_half(variant):
    assert collect_findings(variant.source, profile=None, targets=("dynamo", "onnx")) == []


def run_half_and_float32(source):
    """Return the outputs of a trace in half, and those of eager in float32 for the same rounded inputs."""
    model, inputs = instantiate_model(source)
    halves = [x.half() if x.is_floating_point() else x for x in inputs]
    expected = model(*(x.float() if x.is_floating_point() else x for x in halves))
    return capture_model("trace", model.half(), halves)(*halves), expected


@pytest.mark.parametrize(
    "variant", [variant for variant in VARIANTS if variant.name != "half-fused"], ids=lambda variant: variant.name
)
def test_a_capture_in_half_matches_float32(variant):
    actual, expected = run_half_and_float32(
        rewrite_source(variant.source, profile=None, precision="fp16", unsafe_fixes=variant.unsafe)
    )
    assert_same(actual, expected.half(), 2e-2)


@pytest.mark.parametrize("seed", range(25))
def test_random_norms_overflow_before_the_fix_and_not_after(seed):
    choose = random.Random(seed).choice
    square = choose(["{0}**2", "{0}.pow(2)", "torch.square({0})", "{0} * {0}"]).format(choose(["x", "(x - x.mean())"]))
    statistic = choose(["({}).mean(-1, keepdim=True)", "torch.sum({}, -1, True) / x.size(-1)"]).format(square)
    guard = choose(["s = s + 1e-6", "s += 1e-12", "s = s.clamp(min=1e-8)", "if x.dim() > 1:\n    s = s + 1e-5"])
    result = choose(["x * s.rsqrt()", "x / torch.sqrt(s)", "x * s**-0.5", "x / s.pow(0.5)"])
    before = build_model_source(f"s = {statistic}\n{guard}\nreturn {result}", inputs="torch.randn(4, 32) * 500")
    actual, expected = run_half_and_float32(before)
    assert not torch.allclose(actual.float(), expected, atol=0.1)
    actual, expected = run_half_and_float32(
        rewrite_source(before, profile=None, precision="fp16", targets=("trace", "onnx"))
    )
    assert_same(actual, expected.half(), 1e-2)
