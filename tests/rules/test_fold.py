import pytest
from rule_tester import RuleTester

TESTER = RuleTester("fold")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return F.fold(x, (6, 8), 2, stride=2)", "return _fold_tiles(x, (6, 8), [2, 2])"),
        ("return F.fold(x, 6, kernel_size=(2, 3), padding=0, stride=[2, 3])", "return _fold_tiles(x, [6, 6], (2, 3))"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("before", "after", "assumption"),
    [
        (
            "return F.fold(x, 6, self.patch, stride=self.patch)",
            "return _fold_tiles(x, [6, 6], self.patch)",
            "is a pair of ints",
        ),
    ],
)
def test_unsafe_fix_names_its_assumption(before, after, assumption):
    TESTER.assert_rewrite(before, after, assumption)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return F.fold(x, 6, 2)", "`stride`"),
        ("return F.fold(x, 6, 2, padding=1, stride=2)", "`padding`"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return self.fold(x)",
        "return F.unfold(x, 2)",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("return F.fold(x, (5, 7), (2, 3), stride=(2, 3))", "torch.randn(12, 4)"),
        ("return F.fold(x, (5, 7), (2, 3), stride=(2, 3))", "torch.randn(2, 6, 4)"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs)
