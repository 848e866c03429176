import pytest
import torch
from harness import assert_same, build_model_source, capture_model, instantiate_model, rewrite_source
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_tester import RuleTester

TESTER = RuleTester("ceil-pool")
IMAGE = "torch.randn(2, 3, 9, 12)"
LAYER = "self.pool = nn.AvgPool2d(2, ceil_mode=True)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return F.avg_pool2d(x, 2, ceil_mode=True)", "return _avg_pool2d(x, [2, 2], ceil_mode=True)"),
        (
            "return self.pool(x)",
            "return self.pool(x) if torch.jit.is_scripting() else _call_with_ceil_pools(self.pool, x)",
        ),
    ],
)
def test_rewrite_is_equivalent_without_ceil_mode(before, after):
    TESTER.assert_rewrite(before, after, init=LAYER)
    TESTER.assert_equivalent(before, IMAGE, tolerance=1e-6, init=LAYER)
    nodes = TESTER.capture_rewrite(before, IMAGE, "export", init=LAYER).graph.nodes
    assert [len(node.args) for node in nodes if "avg_pool2d" in str(node.target)] == [3, 3]


def test_the_function_is_restored_after_an_export():
    pool = torch.nn.functional.avg_pool2d
    TESTER.capture_rewrite("return self.pool(x)", IMAGE, "export", init=LAYER)
    assert torch.nn.functional.avg_pool2d is pool


def test_a_divisor_has_no_fix():
    TESTER.assert_unfixable("return F.avg_pool2d(x, 2, ceil_mode=True, divisor_override=3)", "divisor_override")


@pytest.mark.parametrize(
    "body",
    [
        "return F.avg_pool2d(x, 2)",
        "return F.avg_pool2d(x, 2, ceil_mode=False)",
        "return F.max_pool2d(x, 2, ceil_mode=True)",
        "return x + F.avg_pool2d(torch.ones(1, 1, 3, 3), 2, ceil_mode=True)",
        "return self.pool(x)",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body, init="self.pool = nn.AvgPool2d(2)") == []


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    kernel=st.tuples(st.integers(1, 5), st.integers(1, 5)),
    stride=st.tuples(st.integers(1, 6), st.integers(1, 6)),
    padding=st.tuples(st.integers(0, 2), st.integers(0, 2)),
    count_include_pad=st.booleans(),
    size=st.tuples(st.integers(5, 20), st.integers(5, 20)),
)
def test_an_export_matches_eager_for_every_window_and_image(kernel, stride, padding, count_include_pad, size):
    padding = tuple(min(edge, side // 2) for edge, side in zip(padding, kernel, strict=True))
    init = f"self.pool = nn.AvgPool2d({kernel}, {stride}, {padding}, True, {count_include_pad})"
    before = build_model_source("return self.pool(x)", "x: Tensor", init, inputs=IMAGE)
    (original, inputs), after = (
        instantiate_model(before),
        rewrite_source(before, dynamic=True, targets=("onnx",), profile=None),
    )
    assert after != before
    image = torch.randn(2, 3, *size)
    assert_same(capture_model("onnx", instantiate_model(after)[0], inputs, (2, 3))(image), original(image), 1e-5)
