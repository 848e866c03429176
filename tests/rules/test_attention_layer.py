import pytest
import torch
import torch.nn.functional as F
from harness import assert_same, build_model_source, capture_model, instantiate_model, rewrite_source
from rule_tester import RuleTester
from variants_attention import VARIANTS

TESTER = RuleTester("attention-layer", "x: Tensor, m: Tensor")
MULTIHEAD = "self.a = nn.MultiheadAttention(8, 2)"
BATCH_FIRST = "self.a = nn.MultiheadAttention(8, 2, batch_first=True)"
ENCODER = "self.a = nn.TransformerEncoderLayer(8, 2)"
PROJECTIONS = "8, 2, self.a.in_proj_weight, self.a.in_proj_bias, None, None, False, 0.0, self.a.out_proj.weight, None"
FUNCTION = f"F.multi_head_attention_forward(x, x, x, {PROJECTIONS}, key_padding_mask=m, need_weights=False)[0]"


def test_the_fix_keeps_the_original_call_for_torchscript():
    after = """\
        return (
            self.a(x, m)
            if torch.jit.is_scripting()
            else _call_attention_layer(self.a, x, m)
        )"""
    TESTER.assert_rewrite("return self.a(x, m)", after, init=ENCODER)


def test_an_unscriptable_call_gets_no_torchscript_fallback():
    after = "return _call_attention_layer(self.a, x, m, **self.more)"
    TESTER.assert_rewrite("return self.a(x, m, **self.more)", after, init=ENCODER)


@pytest.mark.parametrize(
    ("init", "call", "targets"),
    [
        (MULTIHEAD, "self.a(x, x, x, attn_mask=m, need_weights=False)", ("dynamo",)),
        (MULTIHEAD, FUNCTION, ("dynamo",)),
        (BATCH_FIRST, "self.a(x, x, x)", ("onnx",)),
        (BATCH_FIRST, "self.a(x, x, x, m, False)", ("dynamo", "onnx")),
        (ENCODER, "self.a(x, m, m, is_causal=True)", ("dynamo",)),
    ],
)
def test_a_finding_names_only_the_targets_that_break(init, call, targets):
    assert [finding.targets for finding in TESTER.check_body(f"return {call}", init=init)] == [targets]


@pytest.mark.parametrize(
    ("init", "call"),
    [
        (MULTIHEAD, "self.a(x, x, x, key_padding_mask=m)"),
        (MULTIHEAD, "self.a(x, x, x, need_weights=False)"),
        (MULTIHEAD, "self.a(x, x, x, attn_mask=None, need_weights=False)"),
        (BATCH_FIRST, "self.a(x, m, m)"),
        (ENCODER, "self.a(x)"),
        (ENCODER, "self.a(x, m, is_causal=True)"),
        (f"{ENCODER}\nself.b = nn.Bilinear(8, 8, 8)", "self.b(x, m)"),
    ],
)
def test_no_findings(init, call):
    assert TESTER.check_body(f"return {call}", init=init) == []


def test_rewritten_function_is_equivalent():
    inputs = "torch.randn(5, 2, 8), torch.arange(5) >= torch.tensor([[5], [3]])"
    TESTER.assert_equivalent(f"return {FUNCTION}", inputs, ("script", "export", "onnx"), 1e-5, init=MULTIHEAD)


@pytest.mark.parametrize(
    "variant", [variant for variant in VARIANTS if variant.rule == "attention-layer"], ids=lambda variant: variant.name
)
def test_exports_without_gradients_and_without_a_fused_operator(variant):
    original, inputs = instantiate_model(variant.source)
    model = instantiate_model(rewrite_source(variant.source, profile=None))[0]
    with torch.no_grad():
        exported = capture_model("export", model, inputs)
        assert "scaled_dot_product" not in str(exported.graph)
        for captured in (exported, capture_model("onnx", model, inputs)):
            assert_same(captured(*inputs), original(*inputs), 1e-4)


def test_pytorch_is_restored_after_an_export_that_fails():
    attention = F.scaled_dot_product_attention
    with pytest.raises((AssertionError, RuntimeError), match="attn_mask"):
        TESTER.capture_rewrite("return self.a(x, m)", "torch.randn(5, 2, 8), torch.randn(3, 3)", "export", init=ENCODER)
    assert F.scaled_dot_product_attention is attention
    assert torch.backends.mha.get_fastpath_enabled()


CUSTOM_LAYER = """
class Layer(nn.TransformerEncoderLayer):
    def forward(self, src, src_mask=None, src_key_padding_mask=None, is_causal=False):
        heads = src.transpose(0, 1).unflatten(2, (2, 4)).transpose(1, 2)
        return F.scaled_dot_product_attention({}).transpose(1, 2).flatten(2).transpose(0, 1)
"""
CUSTOM_ENCODER = "self.a = nn.TransformerEncoder(Layer(8, 2), 2, enable_nested_tensor=False)"


@pytest.mark.parametrize(
    "arguments",
    [
        "heads, heads, heads",
        "value=heads, key=heads, query=heads, attn_mask=src_key_padding_mask[:, None, None], scale=0.3",
        "heads, heads[:, :1], heads[:, 1:], enable_gqa=True",
    ],
)
def test_a_custom_layer_may_pass_any_arguments_to_attention(arguments):
    inputs = "torch.randn(5, 2, 8), torch.arange(5) >= torch.tensor([[5], [3]])"
    parts = {"init": CUSTOM_ENCODER, "top": CUSTOM_LAYER.format(arguments)}
    TESTER.assert_equivalent("return self.a(x, src_key_padding_mask=m)", inputs, ("export",), 1e-5, **parts)


def test_a_custom_layer_still_gets_the_detected_causal_hint():
    inputs = "torch.randn(5, 2, 8), nn.Transformer.generate_square_subsequent_mask(5)"
    parts = {"init": CUSTOM_ENCODER, "top": CUSTOM_LAYER.format("heads, heads, heads, is_causal=is_causal")}
    TESTER.assert_equivalent("return self.a(x, m)", inputs, ("onnx",), 1e-5, **parts)


def test_a_padded_batch_exports_to_onnx_without_gradients():
    init = "self.a = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, batch_first=True), 1)"
    inputs = "torch.randn(2, 5, 8), torch.arange(5) >= torch.tensor([[5], [3]])"
    source = build_model_source("return self.a(x, src_key_padding_mask=m)", "x, m", init, inputs=inputs)
    original, values = instantiate_model(source)
    with torch.no_grad():
        exported = capture_model("onnx", instantiate_model(rewrite_source(source, profile=None))[0], values)
    assert_same(exported(*values), original(*values), 1e-4)
