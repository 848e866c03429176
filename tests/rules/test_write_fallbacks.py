"""Eager results and gradients stay the same even where the assumption of a fix is false."""

import pytest
import torch
from harness import (
    assert_same,
    build_model_source,
    capture_model,
    collect_findings,
    instantiate_model,
    load_module,
    record_behaviour,
    rewrite_body,
    rewrite_source,
)
from hypothesis import given, seed, settings
from hypothesis import strategies as st

CAPTURE_TEST = 'torch.jit.is_scripting() or _route() != "eager"'
UNKNOWN_VALUES = "self.options = dict(**{'index': torch.tensor([0, 2]), 'flag': True, 'none': None, 'half': 0.5})"
IDENTITY = "self.layer = dict(**{'identity': nn.Identity()})['identity']"


def compute_gradients(source):
    model, (x,) = instantiate_model(source)
    return list(torch.autograd.grad(model(x.requires_grad_()).sum(), [x, *model.parameters()], materialize_grads=True))


def test_an_unsafe_statement_keeps_its_original_for_eager():
    body = "y = x.exp()\ny[:, self.index] = (\n    0  # padding\n)\nreturn y"
    after = rewrite_body(body, unsafe_fixes=True)
    assert f"if {CAPTURE_TEST}:\n    y = _write_index(" in after
    assert "else:\n    y[:, self.index] = " in after
    assert after.count("# padding") == 1
    assert collect_findings(rewrite_source(build_model_source(body), unsafe_fixes=True)) == []


def test_a_statement_that_shares_its_line_is_reported():
    (finding,) = collect_findings(build_model_source("y = x.exp()\nif self.flag: y[:, self.index] = 0\nreturn y"))
    assert finding.fix is None
    assert "shares the statement's line" in finding.reason


@pytest.mark.parametrize(
    ("body", "targets"),
    [
        ("y = x * 2\ny[:, self.options['index']] = 0\nreturn y", ("dynamo",)),
        ("y = x * 2\ny[self.options['index'], :2] += 1\nreturn y", ("script",)),
        ("y = self.layer(x.float()).float()\nz = y * 1\nself.layer(z)\nz[z > 0] -= 2\nreturn z", ("script",)),
        ("y = x.long()\nz = self.layer(y).long()\nz.clamp_(0, 1)\nreturn y", ("script",)),
        ("y = (x * 9).long()\nz = self.layer(y).long()\nz %= 3\nreturn y", ("dynamo",)),
        ("y = x > 0\nz = self.layer(y).bool()\nz |= x.dim() > 0\nreturn y", ("script",)),
        ("return (x > 0) * (self.options['half'] < 1)", ("dynamo",)),
        ("n = x.size(0) - 5\nreturn F.pad(x, (0, -n))", ("script",)),
        ("return F.pad(x, (0, -1), value=self.options['none'])", ("script",)),
        ("return x.masked_select(self.layer(x[:, :1]) > 0).sum()", ("onnx",)),
        ("y = x * 2\ny[:, 1:] += y[:, :-1].detach()[:, :1] * 2\ny[:, self.options['index']] = 1\nreturn y", ("trace",)),
    ],
)
def test_a_false_assumption_does_not_change_eager(body, targets):
    before = build_model_source(body, init=f"{UNKNOWN_VALUES}\n{IDENTITY}", inputs="torch.randn(3, 4, 6)")
    assert "unsafe" in {finding.fix for finding in collect_findings(before, targets=targets)}
    after = rewrite_source(before, targets=targets, unsafe_fixes=True)
    assert_same(record_behaviour(after), record_behaviour(before))
    assert collect_findings(after, targets=targets) == []


def test_a_fix_that_assumes_a_sign_needs_consent():
    (finding,) = collect_findings(build_model_source("n = x.size(0) - 5\nreturn F.pad(x, (0, -n))"))
    assert finding.restricts_inputs


@pytest.mark.parametrize(
    "statement",
    [
        "y[x > 9] /= 0",
        "y[x > 9] *= float('inf')",
        "y[x > 9] /= x.size(0) - 3",
        "y[x > 9] = y[x > 9] / (x > 9).sum()",
        "y[x > 9] /= self.offset.sum() - 2",
        "y[x > 3] = torch.sqrt(x[x > 3] - self.offset)",
    ],
)
def test_the_gradient_of_an_unselected_element_is_preserved(statement):
    init = "self.offset = nn.Parameter(torch.full((1,), 2.0))"
    before = build_model_source(f"y = x * 2\n{statement}\nreturn y", init=init, inputs="torch.arange(6.0).view(3, 2)")
    after = rewrite_source(before, unsafe_fixes=True, ignore=frozenset({"int-tensor-float"}))
    assert "_write_masked(" in after
    assert_same(compute_gradients(after), compute_gradients(before))


@pytest.mark.parametrize("value", ["y[x > 0].sigmoid()", "y[x > 0] ** 1.7"])
def test_a_vectorised_operator_is_bit_identical(value):
    before = build_model_source(f"y = x.exp()\ny[x > 0] = {value}\nreturn y", inputs="torch.randn(40, 37)")
    assert [finding.fix for finding in collect_findings(before)] == ["safe"]
    assert_same(record_behaviour(rewrite_source(before)), record_behaviour(before))
    model, inputs = instantiate_model(rewrite_source(before))
    assert "nonzero" not in str(graph := capture_model("script", model, inputs).inlined_graph)
    assert "index_put" not in str(graph)


def test_an_update_of_the_last_index_preserves_the_type_promotion_of_a_0d_value():
    body = "y = x * 2\ny[..., -1] += z[..., 0]\nreturn y"
    before = build_model_source(body, "x, z", inputs="torch.randn(3000, 2), torch.randn(2).double() / 3")
    after = rewrite_source(before, targets=("dynamo",))
    assert after != before
    assert_same(record_behaviour(after), record_behaviour(before))


@pytest.mark.parametrize("route", ["script", "trace"])
@pytest.mark.parametrize("statement", ["y[:, :2] = 0.5", "y[y.sum(2) > 0] = 0.5", "y[:, [1, 0]] *= 2"])
def test_strides_of_a_permuted_tensor_are_preserved_when_captured(statement, route):
    before = build_model_source(f"y = x.transpose(1, 2).exp()\n{statement}\nreturn y", inputs="torch.randn(3, 4, 6)")
    (original, inputs), (rewritten, _) = instantiate_model(before), instantiate_model(rewrite_source(before))
    assert capture_model(route, rewritten, inputs)(*inputs).stride() == original(*inputs).stride()


@pytest.mark.parametrize("statement", ["y[2:1, i] = 1", "y[2:1, i.long()] += 2"])
def test_an_indexed_write_into_an_empty_slice_exports_to_onnx(statement):
    before = build_model_source(
        f"y = x * 2\n{statement}\nreturn y", "x, i", inputs="torch.randn(3, 4), torch.tensor([2, -3])"
    )
    (original, inputs), (rewritten, _) = instantiate_model(before), instantiate_model(rewrite_source(before))
    assert_same(capture_model("onnx", rewritten, inputs)(*inputs), original(*inputs))


def test_a_traced_chunk_raises_where_the_chunk_count_changes():
    model, inputs = instantiate_model(
        rewrite_source(build_model_source("return [p.sum() for p in x.chunk(4)]", inputs="torch.randn(6)"))
    )
    with pytest.raises(RuntimeError, match="split_with_sizes"):
        capture_model("trace", model, inputs)(torch.randn(8))


def test_a_power_that_is_a_fraction_is_not_truncated():
    before = build_model_source("k = -1\nreturn x.long().clamp(min=2**k)", inputs="torch.randn(3, 4)")
    assert rewrite_source(before) != before
    assert_same(record_behaviour(rewrite_source(before)), record_behaviour(before))


def test_a_projection_that_a_callee_may_write_is_unsafe():
    heads = "q.view(2, 3, -1, 2).transpose(1, 2), k.view(2, 3, -1, 2).transpose(1, 2)"
    body = f"y = self.qk(x)\nq, k = y.split(6, 2)\nF.relu(q, inplace=True)\nreturn y, {heads}"
    options = {"select": frozenset({"split-heads"}), "profile": None}
    assert [finding.fix for finding in collect_findings(build_model_source(body), **options)] == ["unsafe"]
    assert [
        finding.fix for finding in collect_findings(build_model_source(body.replace("y, ", "y.shape, ")), **options)
    ] == ["safe"]


def test_a_float_argument_overflows_in_half():
    before = build_model_source(
        "y = x * 2\ny[0] = fill\nreturn y", "x, fill: float", inputs="torch.randn(2, 3).half(), -1e9"
    )
    assert rewrite_source(before) != before
    assert_same(record_behaviour(rewrite_source(before)), record_behaviour(before))


@pytest.fixture(scope="module")
def overflow_helpers():
    helper = load_module(rewrite_source(build_model_source("y = x * 2\ny[0] = -1e9\nreturn y")))._overflowing
    return helper, torch.jit.script(helper)


@seed(0)
@settings(deadline=None, database=None, max_examples=200)
@given(
    st.floats(65500, 65540) | st.floats(3.38e38, 3.41e38) | st.floats(),
    st.sampled_from([1, -1]),
    st.sampled_from([torch.float16, torch.bfloat16, torch.float64]),
)
def test_a_fill_stores_what_an_assignment_stores(overflow_helpers, magnitude, sign, dtype):
    expected = torch.zeros(2, dtype=dtype)
    expected[:] = magnitude * sign
    for helper in overflow_helpers:
        assert_same(torch.full_like(expected, helper(magnitude * sign, expected)), expected)
