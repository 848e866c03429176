import pytest
from rule_tester import RuleTester

TESTER = RuleTester("negative-pad")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return F.pad(x, (-1, 2))", "return torch.constant_pad_nd(_slice(x, -1, 1, None), [0, 2])"),
        (
            "return F.pad(x, [0, 0, 1, -2], value=1.0)",
            "return torch.constant_pad_nd(_slice(x, -2, None, -2), [0, 0, 1, 0], 1.0)",
        ),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("before", "after", "assumption"),
    [
        (
            "n = x.size(0)\nreturn F.pad(x, (0, -n))",
            "n = x.size(0)\nreturn torch.constant_pad_nd(_trim(x, -1, 0, n), [0, 0]) "
            "if torch.jit.is_scripting() or _route() != 'eager' else F.pad(x, (0, -n))"
            "  # export assumes: each negated amount crops",
            "`n` is not negative",
        ),
    ],
)
def test_unsafe_fix_names_its_assumption(before, after, assumption):
    TESTER.assert_rewrite(before, after, assumption)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return F.pad(x, (-1, 2), mode='reflect')", "its mode"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return F.pad(x, (1, 2))",
        "return F.pad(x, (0, -x.size(0) % 4))",
        "return self.pad(x, (-1, 2))",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("y = F.pad(x, (-1, -2, -1, 0))\ny.zero_()\nreturn x, y, F.pad(x, (2, -6))", "torch.randn(2, 3, 6)"),
        ("n = x.size(0) // 3\nreturn F.pad(x, (-n, -n))", "torch.randn(2, 6)"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs)
