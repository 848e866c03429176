import pytest
import torch
from rule_tester import RuleTester

TESTER = RuleTester("int-tensor-float", "x: Tensor, ids: torch.LongTensor")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return torch.arange(x.size(0)) + 0.5", "return _promoted(torch.arange(x.size(0))) + 0.5"),
        ("return ids * 0.25", "return _promoted(ids) * 0.25"),
        ("return 1.0 - x.long()", "return 1.0 - _promoted(x.long())"),
        ("return (ids + 1) / 4", "return _promoted(ids + 1) / 4"),
        ("return ids > 0.5", "return _promoted(ids) > 0.5"),
        ("return torch.mul(x > 0, other=0.5)", "return torch.mul(_promoted(x > 0), other=0.5)"),
        ("return ids.pow(0.5)", "return _promoted(ids).pow(0.5)"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    "body",
    [
        "return x * 0.25",
        "return ids * 2",
        "return ids.float() * 0.5",
        "return ids > 1.0",
        "return ids // 4",
        "return ids.div(4, rounding_mode='floor')",
        "return ids * x",
        "return x + torch.arange(4) * 0.5",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("return ids * 0.25 + (x > 0) * 1.5 - 3 / (ids + 1)", "torch.randn(4), torch.tensor([0, 7, 2**25 + 1, 3])"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs)


def test_dynamo_graph_has_only_float_operands():
    graph = TESTER.capture_rewrite("return ids * 0.25", "torch.ones(1), torch.arange(3)", "export").graph
    (product,) = graph.find_nodes(op="call_function", target=torch.ops.aten.mul.Tensor)
    assert product.args[0].meta["val"].dtype == torch.float32
