import pytest
from rule_tester import RuleTester

TESTER = RuleTester("bool-arithmetic")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return (x > 0) * (x < 1)", "return torch.logical_and(x > 0, x < 1)"),
        ("return (x > 0) + x.isnan()", "return torch.logical_or(x > 0, x.isnan())"),
        ("return (x > 0).mul(x < 1)", "return torch.logical_and(x > 0, x < 1)"),
        ("m = x > 0\nm *= x < 1\nreturn m", "m = x > 0\nm.logical_and_(x < 1)\nreturn m"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("before", "after", "assumption"),
    [
        (
            "return (x > 0) * (self.low < 1)",
            "return torch.logical_and(x > 0, self.low < 1) "
            "if torch.jit.is_scripting() or _route() != 'eager' else (x > 0) * (self.low < 1)",
            "is a tensor",
        ),
    ],
)
def test_unsafe_fix_names_its_assumption(before, after, assumption):
    TESTER.assert_rewrite(before, after, assumption)


@pytest.mark.parametrize(
    "body",
    [
        "return (x > 0) * x",
        "return (x > 0) * 2",
        "return (x > 0) & (x < 1)",
        "return (x.size(0) > 0) * (x.size(1) > 0)",
        "return torch.add(x > 0, x < 1, alpha=False)",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("m = x > 0\nseen = m[0]\nm *= x < 1\nreturn seen, m + (x[0] < -1)", "torch.randn(3, 8)"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs)


def test_only_a_sum_breaks_onnx():
    assert "onnx" in TESTER.check_body("return (x > 0) + (x < 1)")[0].targets
    assert "onnx" not in TESTER.check_body("return (x > 0) * (x < 1)")[0].targets


def test_an_update_through_an_index_tensor_is_not_made_on_a_copy():
    TESTER.assert_unfixable("m = x > 0\nm[x[:, 0].long()] *= x[0] < 1\nreturn m", "lose the write")
