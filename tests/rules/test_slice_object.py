import pytest
from rule_tester import RuleTester

TESTER = RuleTester("slice-object")
CHOICE = "if x.size(0) > 2:\n    part = slice({})\nelse:\n    part = slice({})\n"


def test_safe_fix():
    TESTER.assert_rewrite(
        CHOICE.format("1, None", "2") + "return x[:, part, 0]",
        "if x.size(0) > 2:\n    part_start, part_stop = 1, None\nelse:\n    part_start, part_stop = None, 2\n"
        "return x[:, part_start:part_stop, 0]",
    )


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (CHOICE.format("1, 3", "2") + "return x[part] + part.start", "does more with `part`"),
        (CHOICE.format("1, 3", "2") + "x[part] = 0\nreturn x", "does more with `part`"),
        (CHOICE.format("1, 3, 2", "2") + "return x[part]", "a step"),
        ("part = slice(2)\nif x.size(0) > 2:\n    part = 0\nreturn x[part]", "something else"),
    ],
)
def test_reported(body, reason):
    TESTER.assert_unfixable(body, reason)


def test_a_single_slice_is_not_reported():
    assert TESTER.check_body("part = slice(1, 3)\nreturn x[:, part]") == []


@pytest.mark.parametrize("rows", [2, 3])
@pytest.mark.parametrize("slices", [("1, None", "2"), ("None, None, 2", "-3, -1, 1")])
def test_rewrite_is_equivalent(rows, slices):
    TESTER.assert_equivalent(CHOICE.format(*slices) + "return x[:, part]", f"torch.randn({rows}, 5)")
