import pytest
from rule_tester import RuleTester

TESTER = RuleTester("mask-cumsum")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return (x > 0).cumsum(1)", "return (x > 0).long().cumsum(1)"),
        (
            "m = x > 0\nreturn torch.cumsum(m, dim=1, dtype=x.dtype)",
            "m = x > 0\nreturn m.long().cumsum(dim=1, dtype=x.dtype)",
        ),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    "body",
    [
        "return x.cumsum(1)",
        "return (x > 0).int().cumsum(1)",
        "return (x.numpy() > 0).cumsum(1)",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("return (x > 0).cumsum(1), (x > 0).cumsum(0, dtype=torch.float32)", "torch.randn(3, 8)"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs)
