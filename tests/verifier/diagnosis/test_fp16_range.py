"""Overflow, vanished epsilons and amplified rounding."""

import random
import runpy

import pytest
import torch
from diagnosis_support import diagnose_recipe, list_blockers, write_forward_recipe

from trt_codemod.verifier.diagnosis.worker.detectors.fp16_range import find_range_errors
from trt_codemod.verifier.model.pytree import Call

pytestmark = pytest.mark.usefixtures("project")

F = "import torch.nn.functional as F"


def find_candidates(forward, x):
    recipe = write_forward_recipe(forward, top=F)
    lines = recipe.read_text().splitlines()
    with torch.no_grad():
        candidates = find_range_errors(runpy.run_path(str(recipe))["Model"](), Call((x.half(),), {}))
    return [
        (candidate.blocker.cause, lines[candidate.blocker.stack[0].line - 1].strip(), candidate.is_certain)
        for candidate in candidates
    ]


def create_values(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    ("line", "scale", "cause", "is_certain"),
    [
        ("y = x / x.pow(2).mean(-1, keepdim=True).sqrt()", 400, "overflow", True),
        ("y = x / (x.float() ** 2).mean(-1, keepdim=True).half().sqrt()", 400, "overflow", True),
        ("y = F.normalize(x, dim=-1)", 200, "overflow", False),
        ("y = F.scaled_dot_product_attention(x[None, None], x[None, None], x[None, None])", 200, "overflow", False),
        ("y = (x + (x < 0).to(x.dtype) * -1e9).softmax(-1)", 1, "overflow", False),
        ("y = x.relu() / (x.relu() + 1e-12)", 1, "underflow", True),
        ("y = F.normalize(x * torch.arange(4)[:, None], dim=-1)", 1, "underflow", True),
    ],
)
def test_each_kind_of_range_error_is_detected(line, scale, cause, is_certain):
    assert find_candidates(f"x = x + 0\n{line}\nreturn y.flip(0)", create_values(4, 8) * scale) == [
        (cause, line, is_certain)
    ]


@pytest.mark.parametrize(
    "forward",
    [
        "return (x * 100 + (x < -1) * torch.finfo(x.dtype).min).softmax(-1)",
        "return x.masked_fill(x < -1, float('-inf')).softmax(-1)",
        "return 1 / (1 + (x * 30).exp())",
        "return x / (x.abs().sum(-1, keepdim=True) + 1e-12)",
        "return F.normalize(x.float() * 1000, dim=-1).half()",
    ],
)
def test_a_range_error_that_does_not_change_the_output_is_not_reported(forward):
    assert find_candidates(forward, create_values(4, 8)) == []


@pytest.mark.parametrize("seed", range(8))
def test_exactly_the_lines_that_overflow_are_reported_in_order(seed):
    generator = random.Random(seed)
    scales = [generator.choice([1, 20, 900]) for _ in range(5)]
    squares = [f"s{n} = (x * {scale}).square()" for n, scale in enumerate(scales)]
    uses = [f"y{n} = x * {scale} * s{n}.mean(-1, keepdim=True).rsqrt()" for n, scale in enumerate(scales)]
    forward = "\n".join([*squares, *uses, "return y0, y1, y2, y3, y4"])
    expected = [line for line, scale in zip(squares, scales, strict=True) if scale == 900]
    assert [line for _, line, _ in find_candidates(forward, create_values(4, 8))] == expected


@pytest.mark.parametrize("localize", [False, True])
def test_an_overflow_that_fails_verification_is_localized_without_a_compile(cpu_batch, localize):
    forward = "y = x * 500\nspread = y.pow(2).mean(-1, keepdim=True)\nreturn y * spread.rsqrt()"
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward), "dynamo", localize=localize, precision="fp16")
    assert list_blockers(diagnosis) == [("overflow", "spread = y.pow(2).mean(-1, keepdim=True)")]
    assert (diagnosis.operator, diagnosis.compiles) == ("aten::pow", 0)


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_rounding_that_dominates_the_output_is_reported_where_it_grows(cpu_batch, precision):
    forward = "angle = x * 3001\nwave = angle.sin()\nreturn wave * 2"
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward), "dynamo", precision=precision)
    assert list_blockers(diagnosis) == [("rounding", "wave = angle.sin()")]
