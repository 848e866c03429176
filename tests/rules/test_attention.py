"""The rules for calls of `scaled_dot_product_attention`."""

import io
import random

import pytest
import torch
from harness import build_model_source, collect_findings, instantiate_model, rewrite_source
from rule_tester import RuleTester
from torch.nn.attention import SDPBackend, sdpa_kernel

ARGUMENTS = "x: Tensor, m: Tensor"
TESTER = RuleTester("attention", ARGUMENTS)
CALL = "return F.scaled_dot_product_attention(x, x * 2, x + 1{})"
QUERIES = "torch.randn(2, 3, 4, 8)"


def collect_targets_by_rule(body, **parts):
    """The targets of each finding, by its rule."""
    return {
        finding.rule: finding.targets
        for finding in collect_findings(build_model_source(body, ARGUMENTS, **parts), profile=None)
    }


@pytest.mark.parametrize(
    ("rest", "helper"),
    [(", m", "_attention"), (", scale=0.5", "_attention"), (", m, **self.options", "_grouped_attention")],
)
def test_safe_fix(rest, helper):
    TESTER.assert_rewrite(CALL.format(rest), f"return {helper}(x, x * 2, x + 1{rest})")


@pytest.mark.parametrize(
    "rest",
    [
        "",
        ", None, 0.0",
        ", scale=None",
        ", is_causal=True, scale=0.5",
        ", enable_gqa=False",
        ", **self.options",
        ", **{'dropout_p': 0.0}",
        ", is_causal=bool(x.size(2) > 1)",
        ", is_causal=len(x) > 1",
        ", is_causal=m is None",
    ],
)
def test_calls_that_every_route_compiles_are_not_reported(rest):
    assert collect_targets_by_rule(CALL.format(rest)) == {}


@pytest.mark.parametrize(
    ("before", "rest", "expected"),
    [
        ("", ", scale=0.5", {"attention": ("script", "trace")}),
        ("", ", m", {"attention": ("script", "trace", "dynamo"), "empty-attention-row": ("dynamo", "onnx")}),
        ("", ", enable_gqa=True", {"grouped-attention": ("dynamo", "onnx")}),
        ("more = dict(enable_gqa=True)", ", **more", {"grouped-attention": ("dynamo", "onnx")}),
        ("more = {}\nif self.t5:\n    more['scale'] = 1.0", ", **more", {"attention": ("script", "trace")}),
        ("n = x.shape[2]", ", is_causal=self.causal and n > 1", {"causal-flag": ("trace", "dynamo", "onnx")}),
    ],
)
def test_each_finding_names_only_the_targets_that_it_breaks(before, rest, expected):
    assert collect_targets_by_rule(f"{before}\n{CALL.format(rest)}") == expected


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("x.size(2) > 1", {"attention": "unsafe", "causal-flag": "unsafe"}),
        ("x.size(2) > 1 and self.causal", {"attention": "safe", "causal-flag": "unsafe"}),
        ("bool(x.size(2) > 1)", {"attention": "safe"}),
    ],
)
def test_a_fix_that_freezes_a_comparison_of_sizes_is_unsafe(flag, expected):
    source = build_model_source(CALL.format(f", is_causal={flag}, scale=0.5"), ARGUMENTS)
    assert {finding.rule: finding.fix for finding in collect_findings(source, profile=None)} == expected


def test_a_mask_is_detected_with_unpacked_arguments():
    assert "attention" in collect_targets_by_rule("return F.scaled_dot_product_attention(*x.unbind(0), m)")
    assert "attention" in collect_targets_by_rule("more = {'attn_mask': m}\n" + CALL.format(", **more"))


def test_a_dictionary_that_other_code_mutates_has_unknown_keys():
    body = "more = {}\nmore.update(self.options)\n" + CALL.format(", m, **more")
    assert "_grouped_attention(x, x * 2" in rewrite_source(build_model_source(body, ARGUMENTS), profile=None)


def test_attention_without_a_mask_is_rewritten_if_the_rule_is_selected():
    RuleTester("fused-attention", ARGUMENTS).assert_rewrite(CALL.format(""), "return _attention(x, x * 2, x + 1)")


@pytest.mark.parametrize(
    ("rest", "mask"),
    [
        (", m", "torch.randn(4, 4)"),
        (", attn_mask=m, scale=1.5", "torch.randn(2, 1, 4, 4) > 0"),
        (", m", "torch.ones(4, 4, dtype=torch.bool).tril(-1)"),  # the first query attends to nothing
        (", m", "torch.ones(4, 4).tril(-1).log()"),
        (", m", "torch.ones(4, 4).triu(1) * torch.finfo().min"),
        (", scale=0.1", "torch.zeros(1)"),
        (", scale=0.1, is_causal=self.causal, enable_gqa=False", "torch.zeros(1)"),
    ],
)
def test_rewrite_is_equivalent(rest, mask):
    routes = ("script", "trace", "export", "onnx")
    TESTER.assert_equivalent(CALL.format(rest), f"{QUERIES}, {mask}", routes, 1e-5, init="self.causal = True")


def test_a_later_view_gets_the_strides_of_the_fused_kernel():
    body = "q = x.transpose(1, 2)\nreturn F.scaled_dot_product_attention(q, q, q, m).transpose(1, 2).view(2, 3, 32)"
    TESTER.assert_equivalent(body, f"{QUERIES}, torch.randn(3, 3)", ("script", "trace", "export", "onnx"), 1e-5)


@pytest.mark.parametrize(
    ("query", "view"),
    [
        ("x", "view(6, 4, 8)"),
        ("x.transpose(1, 2)", "transpose(1, 2).view(2, 3, 32)"),
        ("x.permute(1, 2, 0, 3)", "permute(2, 0, 1, 3).view(2, 3, 32)"),
    ],
)
def test_a_view_in_the_caller_works_for_each_query_layout(query, view):
    top = "def attend(q: Tensor) -> Tensor:\n    return F.scaled_dot_product_attention(q, q, q, scale=0.5)"
    inputs = f"{QUERIES}, torch.zeros(1)"
    TESTER.assert_equivalent(f"return attend({query}).{view}", inputs, ("script",), 1e-5, top=top)
    # The analysis does not follow the result through a list, so this `view` stays and needs the helper's strides.
    TESTER.assert_equivalent(f"return [attend({query})][0].{view}", inputs, ("trace", "export"), 1e-5, top=top)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("(y * 2).transpose(1, 2).view(2, -1)", "(y * 2).transpose(1, 2).reshape(2, -1)"),
        ("y.transpose(1, 2).contiguous().view(2, -1)",) * 2,
        ("y.view(torch.int32)",) * 2,
    ],
)
def test_only_a_view_that_depends_on_the_strides_becomes_a_reshape(before, after):
    body = "y = {}(x, x, x, m)\nreturn {}"
    TESTER.assert_rewrite(body.format("F.scaled_dot_product_attention", before), body.format("_attention", after))


def test_logits_stay_finite_under_autocast():
    body = "with torch.autocast('cpu', torch.half):\n    return F.scaled_dot_product_attention(x * 150, x * 150, x, m)"
    TESTER.assert_equivalent(body, f"{QUERIES}, torch.ones(4, 4) > 0", ("export",), 1e-2)


@pytest.mark.parametrize("route", ["script", "trace", "export"])
def test_nan_in_a_query_or_a_visible_key_propagates_as_in_the_math_backend(route):
    body = "return F.scaled_dot_product_attention(x, x.flip(1), x.nan_to_num(), m)"
    inputs = f"{QUERIES}.put(torch.tensor(9), torch.tensor(torch.nan)), torch.ones(4, 4) > 0"
    with sdpa_kernel(SDPBackend.MATH):
        TESTER.assert_equivalent(body, inputs, (route,), 1e-5)


def test_logits_beyond_the_range_of_half_stay_finite():
    body = "return F.scaled_dot_product_attention(x * 150, x * 150, x, scale=1.0)"
    TESTER.assert_equivalent(body, f"{QUERIES}.half(), torch.zeros(1)", ("script", "trace", "export"), 1e-2)


def test_an_export_keeps_the_operator_only_for_causal_self_attention():
    body = CALL.format(", None if self.causal else m, is_causal=self.causal")
    for causal in (False, True):
        graph = TESTER.capture_rewrite(
            body, f"{QUERIES}, torch.randn(4, 4)", "export", init=f"self.causal = {causal}"
        ).graph
        assert ("scaled_dot_product" in str(graph)) == causal


def test_torch_compile_keeps_the_fused_kernel():
    model, inputs = instantiate_model(
        rewrite_source(build_model_source(CALL.format(", m"), ARGUMENTS, inputs=f"{QUERIES}, torch.randn(4, 4)"))
    )
    graphs = []
    torch.compile(model, fullgraph=True, backend=lambda graph, _: graphs.append(graph.code) or graph)(*inputs)
    assert "scaled_dot_product_attention" in graphs[0]


@pytest.mark.parametrize("seed", range(12))
def test_exports_of_random_calls_match_eager(seed):
    choose = random.Random(seed).choice
    groups, length, keys = choose([1, 2]), choose([1, 5]), choose([5, 7])
    shape = choose([(length, keys), (2, 1, 1, keys), (1, 4, length, keys)])
    mask = choose([f"torch.rand{shape} > 0.6", f"torch.randn{shape}", f"torch.randn{shape}.relu().log()"])
    rest = f"{choose(['m', 'm', 'is_causal=True'])}, scale={choose([None, 0.7])}, enable_gqa={groups > 1}"
    inputs = f"torch.randn(2, 4, {length}, 8), torch.randn(2, {4 // groups}, {keys}, 8), {mask}"
    body = f"return F.scaled_dot_product_attention(x, k, k + 1, {rest})"
    RuleTester("fused-attention", "x, k, m").assert_equivalent(
        body, inputs, ("onnx", "export") if seed < 4 else ("onnx",), 1e-5
    )


@pytest.mark.parametrize(
    ("body", "is_fused"),
    [
        (CALL.format(", m"), True),
        (CALL.format(", m.type_as(x)"), True),
        (CALL.format(", is_causal=True"), True),
        ("return ((x @ (x * 2).transpose(2, 3)) / 8).softmax(-1) @ (x + 1)", True),
        ("return (x.float() @ (x * 2).float().transpose(2, 3)).softmax(-1).half() @ (x + 1)", False),
    ],
)
def test_tensorrt_fuses_the_rewritten_attention_in_half(body, is_fused):
    """TensorRT-RTX builds without a GPU, and names its kernels in the plan. The last case is the control."""
    trt = pytest.importorskip("tensorrt_rtx")
    inputs = "torch.randn(1, 2, 128, 64).half(), torch.rand(1, 1, 1, 128) > 0.5"
    before = build_model_source(body, ARGUMENTS, inputs=inputs)
    after = rewrite_source(before, profile=None, precision="fp16", targets=("onnx",))
    assert (after != before) == is_fused
    model, values = instantiate_model(after)
    torch.onnx.export(model, values, file := io.BytesIO(), dynamo=False)
    builder = trt.Builder(logger := trt.Logger(trt.Logger.ERROR))
    parser = trt.OnnxParser(network := builder.create_network(0), logger)
    assert parser.parse(file.getvalue())
    assert (
        b"_gemm_mha" in bytes(builder.build_serialized_network(network, builder.create_builder_config()))
    ) == is_fused
