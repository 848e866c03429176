import pytest
from rule_tester import RuleTester

TESTER = RuleTester("tile")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return x.tile(2)", "return _tile(x, [2])"),
        ("return torch.tile(x, dims=(2, 3))", "return _tile(x, [2, 3])"),
        ("return x.view(2, 3, 4).tile([2])", "return x.view(2, 3, 4).tile((1, 1, 2))"),
        ("return torch.tile(x.view(2, 3), (2,))", "return torch.tile(x.view(2, 3), (1, 2))"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    "body",
    [
        "return x.tile(1, 2)",
        "return x.view(2, 3).tile(2, 2)",
        "return x.tile(self.counts)",
        "return x.numpy().tile(2)",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("return x.tile([2, 3])", "torch.randn(4)"),
        ("return x.tile([2, 3, 4])", "torch.randn(2, 1, 3, 2)"),
        ("return x.tile([2, 3])", "torch.randn(2, 1, 3, 2)"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs)


def test_many_counts_need_a_known_rank():
    TESTER.assert_unfixable("return x.tile(2, 2, 2, 2)", "how many axes")
