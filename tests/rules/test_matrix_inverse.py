import pytest
from rule_tester import RuleTester

TESTER = RuleTester("matrix-inverse")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return torch.linalg.inv(x)", "return _inverse(x)"),
        ("return (x @ x).inverse()", "return _inverse(x @ x)"),
        ("return x.view(-1, 4, 4).inverse()", "return _inverse(x.view(-1, 4, 4), fixed_size=True)"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return torch.inverse(x.view(16, 16))", "more than 8 rows"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return self.flow.inverse(x)",
        "return self.transform.inverse()(x)",
        "return x @ torch.inverse(torch.eye(3))",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("return torch.linalg.inv(x).mT.view(-1)", "torch.tensor([[0.0, 2.0], [3.0, 0.0]])"),
        ("return torch.linalg.inv(x).mT.view(-1)", "torch.randn(2, 3, 5, 5).double()"),
        ("return torch.linalg.inv(x).mT.view(-1)", "torch.randn(9, 9).double()"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs, ("trace", "export"), 1e-9)


def test_only_a_statically_known_size_is_written_into_a_trace():
    def format_traced_graph(body):
        return str(TESTER.capture_rewrite(body, "torch.eye(3)", "trace").inlined_graph)

    assert "linalg_inv" in format_traced_graph("return x.inverse()")
    assert "linalg_inv" not in format_traced_graph("return x.view(3, 3).inverse()")
