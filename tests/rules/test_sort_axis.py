import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_tester import RuleTester

TESTER = RuleTester("sort-axis")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return torch.sort(x).values", "return _sort(x)[0]"),
        ("v, i = x.sort(dim=-1)\nreturn v * i", "v, i = _sort(x, dim=-1)\nreturn v * i"),
        ("return x.reshape(-1).argsort(0, descending=True)", "return _argsort(x.reshape(-1), 0, descending=True)"),
    ],
)
def test_rewrite_is_equivalent(before, after):
    TESTER.assert_rewrite(before, after)
    TESTER.assert_equivalent(before, "torch.randn(3, 5)")


@pytest.mark.parametrize(
    "body",
    [
        "return x.sort(1)[0]",
        "return x.sort(descending=True)[0]",
        "return x.sort(stable=True)[0]",
        "sizes = list(x.shape)\nsizes.sort()\nreturn x * sizes[0]",
        "return x + torch.arange(5).argsort()",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@settings(max_examples=6, deadline=None, derandomize=True, database=None)
@given(shape=st.lists(st.integers(1, 4), max_size=3))
def test_an_export_sorts_any_shape(shape):
    TESTER.assert_equivalent("return x.sort()[0], x.argsort()", f"torch.randn({shape})", ("export",))
