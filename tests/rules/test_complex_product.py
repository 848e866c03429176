import pytest
from rule_tester import RuleTester

TESTER = RuleTester("complex-product", "x: Tensor, y: Tensor")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "return torch.view_as_real(torch.view_as_complex(x) * torch.view_as_complex(y))",
            "return _complex_product(x, y)",
        ),
        (
            "turn = torch.polar(y, y)\nreturn torch.view_as_real(turn * torch.view_as_complex(x))",
            "turn = _polar_pairs(y, y)\nreturn _complex_product(turn, x)",
        ),
        (
            "z = torch.view_as_complex(x)\nreturn torch.view_as_real(z * z), torch.view_as_real(z * torch.polar(y, y))",
            "z = x\nreturn _complex_product(z, z), _complex_product(z, _polar_pairs(y, y))",
        ),
        (
            "z = torch.view_as_complex(x)\nreturn torch.view_as_real(z * z), z.abs()",
            "z = torch.view_as_complex(x)\nreturn _complex_product(x, x), z.abs()",
        ),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return torch.view_as_real(torch.view_as_complex(x) * y)", "`y` is not made here"),
        (
            "turn = torch.polar(y, y)\ny = y * 2\nreturn torch.view_as_real(torch.view_as_complex(x) * turn)",
            "`turn` is not made here",
        ),
        (
            "turn = torch.polar(y, y)\ny.mul_(2)\nreturn torch.view_as_real(torch.view_as_complex(x) * turn)",
            "`turn` is not made here",
        ),
        ("return torch.view_as_real(torch.fft.fft(x))", "not written as a product"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return x * y",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        (
            "return torch.view_as_real(torch.view_as_complex(x) * torch.polar(y.abs(), y))",
            "torch.randn(3, 4, 2), torch.randn(4)",
        ),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs, tolerance=1e-6)
