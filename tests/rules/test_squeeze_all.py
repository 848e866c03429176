import pytest
from rule_tester import RuleTester

TESTER = RuleTester("squeeze-all")


@pytest.mark.parametrize(
    ("before", "after", "assumption"),
    [
        ("return x.squeeze()", "return _squeeze(x)", "has size 1 for every input"),
        ("return torch.squeeze(x)", "return _squeeze(x)", "has size 1 for every input"),
    ],
)
def test_unsafe_fix_names_its_assumption(before, after, assumption):
    TESTER.assert_rewrite(before, after, assumption)


@pytest.mark.parametrize(
    "body",
    [
        "return x.squeeze(1)",
        "return x.squeeze(dim=self.axis)",
        "return x.sum().squeeze()",
        "return x.numpy().squeeze()",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("return x.squeeze()", "torch.randn(1, 3, 1, 1, 2)"),
        ("return x.squeeze()", "torch.randn(1, 1)"),
        ("return x.squeeze()", "torch.randn(2, 3)"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs, ("script", "export", "onnx"))
