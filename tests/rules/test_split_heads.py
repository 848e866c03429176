import pytest
from rule_tester import RuleTester

TESTER = RuleTester("split-heads")
LAYER = "self.qk = nn.Linear(4, 12)"
HEADS = "\nreturn q.view(2, 3, -1, 2).transpose(1, 2), k.reshape(2, 3, -1, 2).permute(0, 2, 1, 3)"


@pytest.mark.parametrize("parts", ["self.qk(x).split(6, dim=2)", "self.qk(x).chunk(2, -1)"])
def test_safe_fix(parts):
    TESTER.assert_rewrite(f"q, k = {parts}{HEADS}", f"q, k = _restacked({parts}){HEADS}", init=LAYER)


def test_unsafe_where_a_write_is_observable_through_the_projection():
    body = "y = self.qk(x)\nq, k = {}\ny.mul_(2)" + HEADS
    TESTER.assert_rewrite(
        body.format("y.split(6, 2)"), body.format("_restacked(y.split(6, 2))"), "nothing writes", init=LAYER
    )


@pytest.mark.parametrize(
    "body",
    [
        f"q, k = x.split(6, dim=2){HEADS}",
        f"q, k = self.qk(x).split(6, dim=1){HEADS}",
        "q, k = self.qk(x).split(6, dim=2)\nreturn (q * k.sigmoid()).transpose(1, 2)",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body, init=LAYER) == []


@pytest.mark.parametrize(("sizes", "stacked"), [("6", True), ("[8, 4]", False)])
def test_rewrite_is_equivalent(sizes, stacked):
    body, inputs = f"q, k = self.qk(x).split({sizes}, dim=2){HEADS}", "torch.randn(2, 3, 4)"
    TESTER.assert_equivalent(body, inputs, init=LAYER)
    assert ("aten.stack" in str(TESTER.capture_rewrite(body, inputs, "export", init=LAYER).graph)) == stacked
