import pytest
import torch
from rule_tester import RuleTester

TESTER = RuleTester("bool-flag", "x: Tensor, flag: bool = True")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return (x > 0) | flag", "return _or_flag(x > 0, flag)"),
        ("return flag & (x > 0)", "return _and_flag(x > 0, flag)"),
        ("m = x > 0\nm ^= flag\nreturn m", "m = x > 0\nm = _xor_flag(m, flag)\nreturn m"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("m = x > 0\nm[0] |= flag\nreturn m", "a part of a tensor"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return (x > 0) | (x < -1)",
        "return x.long() | 1",
        "return x if flag | self.training else -x",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("m = x > 0\nreturn m | True, m & True, m ^ True", "torch.randn(8)"),
        ("m = x > 0\nreturn m | False, m & False, m ^ False", "torch.randn(8)"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs, ("script", "trace"))


def test_a_flag_from_a_size_is_preserved_in_the_trace():
    traced = TESTER.capture_rewrite("return (x > 0) | (x.size(0) > 2)", "torch.zeros(2)", "trace")
    assert not traced(torch.zeros(2)).any()
    assert traced(torch.zeros(3)).all()
