import pytest
from rule_tester import RuleTester

TESTER = RuleTester("int-clamp", "ids: torch.LongTensor, x: Tensor")
INPUTS = "torch.randint(-(2**40), 2**40, (3, 5)) >> torch.arange(0, 50, 10), torch.randn(3, 5) * 9"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return x.long().clamp(0, x.size(1) - 1)", "return _clamp(x.long(), 0, x.size(1) - 1)"),
        ("return torch.clamp(ids, max=7)", "return _clamp(ids, None, 7)"),
        ("return ids.clip(max=7, min=-7)", "return _clamp(ids, -7, 7)"),
        ("return ids.clamp(0, 2**8 - 1)", "return _clamp(ids, 0, int(2**8 - 1))"),
        ("return ids.clamp(None, 7)", "return _clamp(ids, None, 7)"),
        ("return ids.clamp_min(1) + ids.clamp_max(2)", "return _clamp(ids, 1, None) + _clamp(ids, None, 2)"),
        ("at = ids + 1\nat.clamp_(0, 9)\nreturn at", "at = ids + 1\nat = _clamp(at, 0, 9)\nreturn at"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


def test_a_bound_of_unknown_type_is_an_assumption():
    TESTER.assert_rewrite("return ids.clamp(0, self.last)", "return _clamp(ids, 0, self.last)", "`self.last` is an int")


def test_an_in_place_clamp_that_is_visible_to_the_caller_is_reported():
    TESTER.assert_unfixable("ids.clamp_(0, 9)\nreturn x", "caller")


@pytest.mark.parametrize(
    "body",
    [
        "return x.clamp(0, 1)",
        "return ids.float().clamp(0, 1)",
        "return ids.clamp(min=0.5)",
        "return ids.clamp(max=ids.flip(0))",
        "return (x > 0).clamp(0, 1)",
        "return torch.clamp(ids, 0, 1, out=ids)",
        "return self.clip(ids)",
        "return x.sum() / (x > 0).sum().clamp(min=1)",
        "return ids.clamp(min=0).float() * int(ids.max().clamp(max=9))",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    "body",
    [
        "return ids.clamp(-3, 2**33 + 1), ids.clamp(5, 2), ids.clamp_min(0), ids.t().clamp_max(-1)",
        "return x.int().clamp(-x.size(0), x.size(1) - 1), x.short().clamp(max=x.size(1))",
        "at = ids * 2\nat.clamp_(0, 9)\nreturn at",
    ],
)
def test_rewrite_is_equivalent(body):
    TESTER.assert_equivalent(body, INPUTS)


def test_a_float_that_was_declared_an_int_still_promotes():
    top = "def limited(t: torch.LongTensor, high: int):\n    return t.clamp(0, high)"
    TESTER.assert_equivalent(
        "return limited(ids, self.high)", INPUTS, ("trace",), top=top, init="self.high = eval('2.5')"
    )
