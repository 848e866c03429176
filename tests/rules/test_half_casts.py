"""The rules that cast between half and float32 where an engine's dtypes would not fit, and `varying-scatter`."""

import pytest
import torch
from harness import NONEXISTENT_PATH, assert_same, build_model_source, instantiate_model, rewrite_source
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_tester import RuleTester

from trt_codemod.config.options import Options
from trt_codemod.linter.linter import Linter
from trt_codemod.linter.rule_selection import Policy

MATRICES = "torch.randn(2, 6, 6)"
SCATTER = "return x.new_zeros([8, 4]).scatter_add(0, (x > 0).long() * 3, x)"


@pytest.mark.parametrize(
    ("rule", "before", "after", "assumes"),
    [
        ("half-cumsum", "return x.cumsum(1)", "return _narrowed(_widened(x).cumsum(1), x)", ""),
        ("half-product", "return x @ x.exp()", "return _product_in_half(x, x.exp())", "fit in half"),
        ("half-product", "return torch.bmm(x, x)", "return _product_in_half(x, x)", "fit in half"),
    ],
)
def test_rewrite_is_equivalent(rule, before, after, assumes):
    RuleTester(rule).assert_rewrite(before, after, assumes)
    RuleTester(rule).assert_equivalent(before, MATRICES)
    RuleTester(rule).assert_equivalent(before, f"{MATRICES}.half()", ("export",), 1e-2)


@pytest.mark.parametrize(("layer", "restricts_inputs"), [("nn.Linear(6, 6)", False), ("nn.Softmax(-1)", True)])
def test_a_cast_needs_consent_if_the_layer_accepts_float32(layer, restricts_inputs):
    source = build_model_source("return self.layer(x)", "x: Tensor", f"self.layer = {layer}")
    options = Options(select=frozenset({"half-product"}), profile=None)
    policy = Policy(options)
    policy.allows_every_fix = True
    (finding,) = Linter(options, policy).analyse_source(NONEXISTENT_PATH, source).findings
    assert finding.restricts_inputs == restricts_inputs


def test_an_export_in_half_accepts_a_product_that_eager_rejects():
    exported = RuleTester("half-product").capture_rewrite("return x @ torch.eye(6)", f"{MATRICES}.half()", "export")
    inputs = torch.randn(2, 6, 6).half()
    assert_same(exported(inputs), inputs)


@pytest.mark.parametrize(
    ("rule", "body"),
    [
        ("half-cumsum", "return (x > 0).cumsum(1)"),
        ("half-cumsum", "return x.cumsum(1, dtype=torch.float32)"),
        ("half-product", "return x * x"),
        ("half-epsilon", "return x / (x.abs() + 1e-6)"),
        ("varying-scatter", "return x.scatter_add(0, torch.zeros(1, 4).long(), torch.ones(1, 4))"),
    ],
)
def test_no_findings(rule, body):
    assert RuleTester(rule).check_body(body) == []


def test_a_scatter_with_a_dynamic_row_count_calls_the_helper():
    RuleTester("varying-scatter").assert_rewrite(
        SCATTER, "return _scatter_add(x.new_zeros([8, 4]), 0, (x > 0).long() * 3, x)"
    )
    RuleTester("varying-scatter").assert_equivalent(SCATTER, "torch.randn(5, 4)", tolerance=1e-5)


@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(rows=st.integers(2, 30))
def test_an_exported_scatter_matches_eager_for_any_row_count(rows):
    before = build_model_source(SCATTER, inputs="torch.randn(5, 4)")
    (original, inputs), fixed = (
        instantiate_model(before),
        instantiate_model(rewrite_source(before, dynamic=True, targets=("dynamo",)))[0],
    )
    exported = torch.export.export(fixed, inputs, dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    assert "scatter" not in str(exported.graph)
    messages = torch.randn(rows, 4)
    assert_same(exported.module()(messages), original(messages), 1e-5)
