"""The rules whose fix passes a layer or an operator to a helper, and `weight-type-as`."""

import pytest
import torch
from harness import assert_same, build_model_source, capture_model, instantiate_model, rewrite_source
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_tester import RuleTester

TOKENS = "torch.randn(3, 6, 8)"
ATTENTION = "self.layer = nn.MultiheadAttention(8, 2)"
NORM = "self.layer = nn.BatchNorm1d(6)"
EXPERTS = "self.experts = nn.Parameter(torch.randn(3, 8, 4))\nself.register_buffer('ends', torch.tensor({}).int())"
GROUPED = "x.flatten(0, 1), self.experts, offs=self.ends"


def format_wrapped_call(helper, callee, arguments):
    return f"return {callee}({arguments}) if torch.jit.is_scripting() else {helper}({callee}, {arguments})"


@pytest.mark.parametrize(
    ("rule", "helper", "callee", "arguments", "init"),
    [
        ("varying-attention-layer", "_call_attention_layer", "self.layer", "x, x, x", ATTENTION),
        ("varying-batch-norm", "_call_with_2d_norms", "self.layer", "x.reshape(-1, 6, 4)", NORM),
        ("grouped-matmul", "_call_grouped_mm", "torch._grouped_mm", GROUPED, EXPERTS.format([4, 4, 18])),
    ],
)
def test_safe_fix_is_equivalent(rule, helper, callee, arguments, init):
    body = f"return {callee}({arguments})"
    RuleTester(rule).assert_rewrite(body, format_wrapped_call(helper, callee, arguments), init=init)
    RuleTester(rule).assert_equivalent(body, TOKENS, ("script", "trace", "export", "onnx"), 1e-5, init=init)


@pytest.mark.parametrize(
    ("rule", "body", "init"),
    [
        ("varying-attention-layer", "return self.layer(x, x, x + 1)", ATTENTION),
        ("varying-attention-layer", "return self.layer(x)", "self.layer = nn.Linear(8, 8)"),
        ("varying-batch-norm", "return self.layer(x.reshape(-1, 6))", NORM),
        (
            "varying-batch-norm",
            "return self.layer(x.reshape(-1, 6, 4))",
            "self.layer = nn.Sequential(nn.BatchNorm1d(6))",
        ),
        ("grouped-matmul", "return self.grouped_mm(x, x, offs=x)", ""),
        ("grouped-matmul", "return torch.ops.mine.grouped_mm(x, x, offs=x)", ""),
        ("decomposed-operator", "return x.diff(), x.nonzero(), x.relu()", ""),
        ("weight-type-as", "return (x * 2).type_as(self.gain)", "self.gain = nn.Parameter(torch.ones(8))"),
    ],
)
def test_no_findings(rule, body, init):
    assert RuleTester(rule).check_body(body, init=init) == []


def test_a_grouped_product_with_other_arguments_has_a_reason():
    RuleTester("grouped-matmul").assert_unfixable("return F.grouped_mm(x, x, offs=x, bias=x)", "only two matrices")


def test_a_weight_is_cast_with_to():
    body, init = "return x * self.gain.type_as(x)", "self.gain = nn.Parameter(torch.randn(8))"
    RuleTester("weight-type-as").assert_rewrite(body, body.replace("type_as", "to"), init=init)
    RuleTester("weight-type-as").assert_equivalent(body, f"{TOKENS}.half()", init=init)


@pytest.mark.parametrize(
    ("callee", "arguments"),
    [
        ("torch.block_diag", "x[0], x[1]"),
        ("x.nansum", "1"),
        ("torch.rot90", "x, 1, (1, 2)"),
        ("F.smooth_l1_loss", "x, x * 2, beta=0.5"),
        ("torch.linalg.vecdot", "x, x + 1"),
    ],
)
def test_an_operator_that_does_not_export_is_decomposed(callee, arguments):
    body = f"return {callee}({arguments})"
    RuleTester("decomposed-operator").assert_rewrite(
        body, format_wrapped_call("_call_decomposed", callee, arguments), "decomposition"
    )
    RuleTester("decomposed-operator").assert_equivalent(body, TOKENS, ("script", "export", "onnx"), 1e-5)


def test_an_operator_without_a_decomposition_is_unchanged():
    RuleTester("decomposed-operator").assert_equivalent("return torch.kron(x, x)", TOKENS, ("export",))


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(offsets=st.lists(st.integers(0, 18), min_size=2, max_size=2))
def test_an_exported_grouped_product_matches_eager_for_any_groups(offsets):
    init = EXPERTS.format([*sorted(offsets), 18])
    RuleTester("grouped-matmul").assert_equivalent(
        f"return torch._grouped_mm({GROUPED})", TOKENS, ("onnx",), 1e-5, init=init
    )


@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(length=st.integers(2, 20), batch=st.integers(2, 5), bias=st.booleans())
def test_an_attention_layer_exports_to_onnx_for_every_size(length, batch, bias):
    init = f"self.layer = nn.MultiheadAttention(8, 2, bias={bias})"
    before = build_model_source("return self.layer(x, x, x)[0]", init=init, inputs=TOKENS)
    original, inputs = instantiate_model(before)
    exported = capture_model(
        "onnx", instantiate_model(rewrite_source(before, dynamic=True, targets=("onnx",)))[0], inputs, (0, 1)
    )
    tokens = torch.randn(length, batch, 8)
    assert_same(exported(tokens), original(tokens), 1e-5)
