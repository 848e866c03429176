import pytest
from rule_tester import RuleTester

TESTER = RuleTester("sort-head")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return x.sort(1, True)[0][:, :5]", "return _sorted_head(x, 5, 1, descending=True)[0]"),
        ("return torch.sort(x).values[..., 0:5]", "return _sorted_head(x, 5, -1, descending=False)[0]"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("before", "after", "assumption"),
    [
        (
            "return x.argsort(0)[:5]",
            "return _sorted_head(x, 5, 0, descending=False)[1]  # export assumes: any order of ties",
            "order among equal values",
        ),
        (
            "return x.sort()[0][:5]",
            "return _sorted_head(x, 5, -1, descending=False, sliced_dim=0)[0]",
            "axis 0 is the one",
        ),
        ("return x.sort(0)[0][: self.k]", "return _sorted_head(x, self.k, 0, descending=False)[0]", "at most 3840"),
    ],
)
def test_unsafe_fix_names_its_assumption(before, after, assumption):
    TESTER.assert_rewrite(before, after, assumption)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("y = x.sort(1).values\nreturn y[:, :5]", "separate statements"),
        ("return x.sort(dim=1, stable=True)[1][:, :5]", "not stable"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return x.sort(1)[0]",
        "return x.sort(1)[0][:5]",
        "return x.sort(1)[0][:, 1:5]",
        "return x.sort(1)[0][:, :-1]",
        "return x.sort(1)[0][:, :5000]",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("return x.sort(0, True)[0][:2], x.sort(0)[0][:9]", "torch.tensor([1.0, float('nan'), 1.0, -3.0])"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs)
