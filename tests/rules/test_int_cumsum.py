import pytest
from rule_tester import RuleTester

TESTER = RuleTester("int-cumsum", "ids: torch.LongTensor, x: Tensor")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "at = (x > 0).cumsum(1) - 1\nreturn self.embed(at)",
            "at = _cumsum((x > 0).long(), 1) - 1\nreturn self.embed(at)",
        ),
        ("return ids.cumsum(1)", "return _cumsum(ids, 1)"),
        ("return torch.cumsum(ids, dim=-1, dtype=torch.int32)", "return _cumsum(ids, -1).to(torch.int32)"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return ids.cumsum_(1)", "in place"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return x.cumsum(1)",
        "return (x > 0).cumsum(1)",
        "mask = ids.ne(1).int()\nreturn torch.cumsum(mask, 1)",
        "return ids.cumsum(1, dtype=torch.float32)",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        (
            "return ids.cumsum(0), ids.int().cumsum(1), ids.cumsum(-1)",
            "torch.randint(-(2**58), 2**58, (1, 9, 4)), torch.ones(1)",
        ),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs)
