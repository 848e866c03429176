import pytest
from rule_tester import RuleTester

TESTER = RuleTester("empty-cat")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return torch.cat([torch.tensor([]), x], 1)", "return _cat_onto_empty(torch.tensor([]), [x], 1)"),
        (
            "y = torch.empty(0).to(x.device)\nfor n in range(2):\n    y = torch.cat((y, x, x), dim=1)\nreturn y",
            "y = torch.empty(0).to(x.device)\nfor n in range(2):\n    y = _cat_onto(y, [x, x], 1)\nreturn y",
        ),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return torch.cat([x, torch.empty(0)], 1)", "not the first"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return torch.cat([torch.zeros(0, 4), x])",
        "y = torch.empty(0)\ny = x * 2\nreturn torch.cat([y, x])",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        (
            "y = torch.empty(0)\nfor n in range(3):\n    y = torch.cat([y, x + n], 1)\nreturn y",
            "torch.ones(2, 3).half()",
        ),
        ("return torch.cat([torch.empty(0), x], 1)", "torch.ones(2, 3).half()"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs)
