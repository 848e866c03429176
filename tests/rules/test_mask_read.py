import pytest
from rule_tester import RuleTester

TESTER = RuleTester("mask-read")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return x[x > 0].sum()", "return _sum_masked(x, x > 0)"),
        ("m = x > 0\nreturn torch.mean(x[~m])", "m = x > 0\nreturn _mean_masked(x, ~m)"),
        ("return x.masked_select(x > 0).sum()", "return _sum_masked(x, x > 0)"),
        (
            "m = x[0] > 0\nreturn x.masked_select(m).sum()",
            "m = x[0] > 0\nreturn _sum_masked(_broadcast(x, m), _broadcast(m, x))",
        ),
        ("return x.exp()[x > 0].max()", "return _max_masked(x.exp(), x > 0)"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("before", "after", "assumption"),
    [
        ("return x[x > 0].min()", "return _min_masked(x, x > 0)", "holds floats"),
        (
            "return x.masked_select(x > f()).sum()",
            "return _sum_masked(x, x > f()) "
            "if torch.jit.is_scripting() or _route() != 'eager' else x.masked_select(x > f()).sum()",
            "has the shape of",
        ),
    ],
)
def test_unsafe_fix_names_its_assumption(before, after, assumption):
    TESTER.assert_rewrite(before, after, assumption)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return x[x > 0]", "not at once reduced"),
        ("return x[x[:, 0] > 0].sum(0)", "not at once reduced"),
        ("return x[:, x[0] > 0].sum()", "not the only index"),
        ("return x.long()[x > 0].max()", "cannot hold an infinity"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return x[x.argmax(0)].sum()",
        "return x[1:].sum()",
        "y = x * 2\ny[x > 0] = y[x > 0] + 1\nreturn y",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        (
            "return x[x < 9].sum(), x[x < 9].mean(), x[x < 9].max(), x[x > 0].min()",
            "torch.tensor([1.0, float('nan'), -2.0, float('inf')])",
        ),
        ("return x[x[:, 0] > 9].sum(), x[x[:, 0] > 9].mean(), x[x[:, 0] > 0].mean()", "torch.randn(6, 3)"),
        ("return x[x > 0].mean()", "torch.full((4096,), 60.0).half()"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs, tolerance=1e-6)
