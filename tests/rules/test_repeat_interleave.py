import pytest
import torch
from rule_tester import RuleTester

TESTER = RuleTester("repeat-interleave")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return x.repeat_interleave(x.size(0), dim=1)", "return _repeat_each(x, x.size(0), 1)"),
        ("return torch.repeat_interleave(x, x.shape[0])", "return _repeat_each(x.flatten(), x.shape[0], 0)"),
        ("return x.repeat_interleave(2, -1)", "return _repeat_each(x, 2, -1)"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return x.repeat_interleave(x.size(0), self.axis)", "may be None"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return x.repeat_interleave(2, 1)",
        "return x.repeat_interleave(x.long(), 0)",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("return x.repeat_interleave(x.size(0), -2), x.repeat_interleave(x.size(1))", "torch.randn(2, 3, 4)"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs)


def test_a_traced_count_stays_dynamic():
    traced, x = (
        TESTER.capture_rewrite("return x.repeat_interleave(x.size(0), 1)", "torch.ones(2, 3)", "trace"),
        torch.randn(4, 2),
    )
    assert "repeat_interleave" not in str(traced.graph)
    assert torch.equal(traced(x), x.repeat_interleave(4, 1))
