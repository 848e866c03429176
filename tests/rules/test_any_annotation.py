import pytest
from rule_tester import RuleTester

TESTER = RuleTester("any-annotation")
TOP = "import typing\nfrom typing import Any"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("d: Any = x.device\nreturn torch.ones(2, device=d)", "d = x.device\nreturn torch.ones(2, device=d)"),
        ("y: typing.Any = x.relu()  # why\nreturn y + 1", "y = x.relu()  # why\nreturn y + 1"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after, top=TOP)


@pytest.mark.parametrize(
    "body",
    [
        "y: Any = x\ny = 2\nreturn y + 1",
        "y: Any = x\nif isinstance(y, Tensor):\n    return y + 1\nreturn x",
        "y: Any = x\nreturn y",
        "y: Tensor = x\nreturn y + 1",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body, top=TOP) == []


def test_rewrite_is_equivalent():
    TESTER.assert_equivalent("d: Any = x.device\nreturn x + torch.ones(2, device=d)", "torch.randn(3, 2)", top=TOP)
