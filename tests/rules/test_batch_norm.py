import pytest
from rule_tester import RuleTester

TESTER = RuleTester("batch-norm")
STATE = """
self.register_buffer("mean", torch.randn(3))
self.register_buffer("var", torch.rand(3) + 0.1)
self.w, self.b = nn.Parameter(torch.randn(3)), nn.Parameter(torch.randn(3))
"""
CALL = "return F.batch_norm(x, self.mean, self.var{})"


def test_safe_fix():
    TESTER.assert_rewrite(CALL.format(", eps=0.1"), "return _batch_norm(x, self.mean, self.var, eps=0.1)", init=STATE)


@pytest.mark.parametrize(
    "body",
    [
        CALL.format(", training=True"),
        "return F.batch_norm(x, None, None, training=self.a)",
        "return self.batch_norm(x)",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body, init=STATE) == []


def test_unpacked_arguments_are_reported():
    TESTER.assert_unfixable("return F.batch_norm(x, *self.state)", "does not take these arguments")


@pytest.mark.parametrize("shape", ["4, 3", "2, 3, 5", "2, 3, 4, 5", "1, 3, 2, 3, 3"])
@pytest.mark.parametrize("rest", ["", ", self.w, self.b, self.training, 0.2, 0.01"])
def test_rewrite_is_equivalent(shape, rest):
    TESTER.assert_equivalent(CALL.format(rest), f"torch.randn({shape})", tolerance=1e-5, init=STATE)


def test_batch_statistics_are_still_used_and_tracked():
    TESTER.assert_equivalent(
        CALL.format(", training=not self.training"), "torch.randn(4, 3)", tolerance=1e-5, init=STATE
    )


def test_only_torchscript_replaces_the_operator():
    def format_graph(route):
        return str(TESTER.capture_rewrite(CALL.format(""), "torch.randn(4, 3)", route, init=STATE).graph)

    assert "aten::batch_norm" not in format_graph("trace")
    assert "aten.batch_norm" in format_graph("export")
