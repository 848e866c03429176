"""Branches on a remainder, whose code has to become a no-op for a remainder of zero."""

import pytest
import torch
from harness import assert_same, build_model_source, capture_model, instantiate_model, rewrite_source
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_tester import RuleTester

WIDTH = "w = x.size(1)\n"
PADS = "if w % {0} != 0:\n    x = F.pad(x, (0, {0} - w % {0}))\nreturn x * 2"
RETURNS = "rest = w - w // {0} * {0}\nif not rest:\n    return x * 2\nreturn F.pad(x, (0, {0} - rest)) * 2"
CROPS = "rest = w % {0}\nif rest > 0:\n    x = x[..., :-rest]\nreturn x * 2"


@pytest.mark.parametrize(
    ("before", "after", "assumes"),
    [
        (
            PADS,
            "if _is_exported() or w % 4 != 0:\n    x = F.pad(x, (0, (4 - w % 4) % 4))\nreturn x * 2",
            "changes nothing",
        ),
        (
            RETURNS,
            "rest = w - w // 4 * 4\nif not _is_exported() and not rest:\n    return x * 2\n"
            "return F.pad(x, (0, (4 - rest) % 4)) * 2",
            "the rest of the function",
        ),
        (
            CROPS,
            "rest = w % 4\nif _is_exported() or rest > 0:\n"
            "    x = x[..., : x.shape[-1] - rest if _is_exported() else -rest]\nreturn x * 2",
            "between zero and the length",
        ),
    ],
)
def test_the_fix_covers_a_remainder_of_zero(before, after, assumes):
    RuleTester("size-branch").assert_rewrite(WIDTH + before.format(4), WIDTH + after, assumes)


@pytest.mark.parametrize(
    ("test", "body"),
    [
        ("w % 4", "x = F.pad(x, (0, 8 - w % 4))"),
        ("w % 4 or x.size(0) % 4", "x = F.pad(x, (0, 4 - w % 4))"),
        ("w % 4", "w = w * 4\n    x = F.pad(x, (0, 4 - w % 4))"),
        ("w % 4", "x = F.pad(x[:, : w - w % 4], (0, 0))"),
    ],
)
def test_a_difference_that_may_equal_the_divisor_is_unchanged(test, body):
    text = "{}if {}:\n    {}\nreturn x"
    after = text.format(WIDTH, f"_is_exported() or {test}", body)
    if "x[:, " not in body:  # That crop has no effect for a remainder of zero.
        after = after.replace(":\n", ":  # export assumes: a no-op if this is false\n")
    RuleTester("size-branch").assert_rewrite(text.format(WIDTH, test, body), after, "changes nothing")


def test_an_early_return_before_other_work_is_not_reported():
    assert RuleTester("size-branch").check_body(WIDTH + "if w % 4 == 0:\n    return x\nreturn x * 2") == []


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(body=st.sampled_from([PADS, RETURNS, CROPS]), step=st.integers(2, 7), example=st.integers(14, 28))
def test_an_export_matches_eager_for_every_remainder(body, step, example):
    before = build_model_source(WIDTH + body.format(step), "x: Tensor", inputs=f"torch.randn(2, {example})")
    original, inputs = instantiate_model(before)
    fixed = instantiate_model(rewrite_source(before, dynamic=True, targets=("onnx",), unsafe_fixes=True))[0]
    exported = capture_model("onnx", fixed, inputs, (1,))
    for x in (torch.randn(2, width) for width in range(8, 9 + step)):
        assert_same(fixed(x), original(x))
        assert_same(exported(x), original(x))
