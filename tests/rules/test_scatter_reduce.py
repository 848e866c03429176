import pytest
from rule_tester import RuleTester

TESTER = RuleTester("scatter-reduce", "x: Tensor, i: Tensor, s: Tensor")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return x.scatter_add(0, i, s)", "return _scatter_add(x, 0, i, s)"),
        ("return torch.scatter_reduce(x, 0, i, s, reduce='mean')", "return _scatter_reduce(x, 0, i, s, 'mean')"),
        (
            "y = x * 2\ny.scatter_reduce_(0, i, s, 'amax', include_self=False)\nreturn y",
            "y = x * 2\ny = _scatter_reduce(y, 0, i, s, 'amax', include_self=False, inplace=True)\nreturn y",
        ),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    "body",
    [
        "return x.scatter(0, i, s)",
        "return scatter_add(s, i, dim=0)",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "amax", "amin"])
@pytest.mark.parametrize("make", ["torch.randn({})", "torch.randint(-9, 9, ({}))"])
def test_every_reduction_exports_correctly(reduce, make):
    call = f"x.scatter_reduce(-1, i, s, '{reduce}', include_self={{}})"
    inputs = f"{make.format('2, 4')}, torch.tensor([[3, 3, 0], [1, 1, 1]]), {make.format('2, 3')}"
    TESTER.assert_equivalent(f"return {call.format(True)}, {call.format(False)}", inputs, ("export", "onnx"), 1e-6)


def test_a_smaller_index_keeps_the_operator():
    inputs = "torch.randn(4, 3), torch.tensor([[1], [1]]), torch.randn(3, 3)"
    TESTER.assert_equivalent("return x.scatter_reduce(0, i, s, 'mean')", inputs, ("script", "export"))


@pytest.mark.parametrize(
    ("arguments", "targets"),
    [
        ("'sum'", ("onnx",)),
        ("'mean'", ("dynamo", "onnx")),
        ("'sum', include_self=False", ("dynamo", "onnx")),
    ],
)
def test_targets_depend_on_the_reduction(arguments, targets):
    assert TESTER.check_body(f"return x.scatter_reduce(0, i, s, {arguments})")[0].targets == targets


def test_a_statically_unknown_reduction_is_not_reported_as_a_mean():
    (finding,) = TESTER.check_body("return x.scatter_reduce(0, i, s, self.how)")
    assert finding.targets == ("dynamo", "onnx")
    assert finding.message.startswith("TensorRT does not take `scatter_reduce` from ONNX, and dynamo rounds")
