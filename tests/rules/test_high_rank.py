import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_tester import RuleTester

TESTER = RuleTester("high-rank")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "x = x.view(2, 2, 3, 2, 2, 2, 2, 2, 2)\nx = x.permute(8, 0, 1, 2, 3, 4, 5, 6, 7)\nreturn x.reshape(-1)",
            "x = x.reshape(384, 2).permute(1, 0)\nreturn x.reshape(-1)",
        ),
        (
            "return x.view(2, 2, 3, 2, 2, 2, 2, 2, 2).permute(0, 3, 6, 4, 7, 1, 2, 5, 8).flatten()",
            "return x.reshape(2, 6, 2, 2, 2, 2, 2, 2).permute(0, 2, 5, 3, 6, 1, 4, 7).flatten()",
        ),
        (
            "return x.view(-1, 2, 3, x.size(1) - 1, 2, 2, 2, 2, 2).permute(2, 3, 0, 1, 8, 4, 5, 6, 7).reshape(-1)",
            "return x.reshape(-1, (x.size(1) - 1) * 3, 16, 2).permute(1, 0, 3, 2).reshape(-1)",
        ),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return x.view(2, 2, 3, 2, 2, 2, 2, 2, 2).sum(2)", "not followed"),
        (
            "y = x.view(2, 2, 3, 2, 2, 2, 2, 2, 2)\nx = y.permute(8, 0, 1, 2, 3, 4, 5, 6, 7)\nreturn x.reshape(-1), y",
            "not followed",
        ),
        ("return x.view(2, 2, 3, 2, 2, 2, 2, 2, 2).permute(0, 3, 6, 4, 7, 1, 2, 5, 8)", "rely on the shape"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return x.view(2, 2, 2, 2, 2, 2, 2, 2)",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@settings(max_examples=25, deadline=None)
@given(st.permutations(range(9)))
def test_any_permutation_is_preserved_or_reported(order):
    body = f"return x.view(2, -1, 3, 2, 1, 2, 3, 2, 2).permute({order}).reshape(-1)"
    (finding,) = TESTER.check_body(body)
    if finding.fix:
        TESTER.assert_equivalent(body, "torch.arange(576)", routes=())
    else:
        assert "cannot be merged" in finding.reason
