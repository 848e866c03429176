"""Variants of attention calls, beyond the samples. Every one gets a fix."""

from harness import Variant

HEADS = "torch.randn(2, 4, 16, 8)"
TOKENS = "torch.randn(2, 16, 32) * 3"
KEY_MASK = "(torch.arange(16) < torch.tensor([[16], [9]]))"
CALL = "F.scaled_dot_product_attention"
CAUSAL_MASK = "torch.ones(16, 16, dtype=torch.bool).triu(1)"


def create_function_variant(name, body, mask, rule="attention", x=HEADS, unsafe=False):
    return Variant(f"attention-{name}", rule, body, f"{x}, {mask}", "x, mask", unsafe=unsafe)


def create_layer_variant(name, constructor, body, mask=f"~{KEY_MASK}"):
    return Variant(
        f"attention-{name}", "attention-layer", body, f"{TOKENS}, {mask}", "x, mask", f"self.layer = {constructor}"
    )


VARIANTS = [
    create_function_variant("padding", f"return {CALL}(x, x * 2, x + 1, mask[:, None, None])", KEY_MASK),
    create_function_variant(
        "empty-rows", f"return {CALL}(x, x * 2, x + 1, mask[:, None, None] & mask[:, None, :, None])", KEY_MASK
    ),
    create_function_variant(
        "bias", f"return {CALL}(x, x * 2, x + 1, attn_mask=mask, scale=0.2)", "torch.randn(1, 4, 16, 16)"
    ),
    Variant(
        "attention-learnt-bias",
        "attention",
        f"return {CALL}(x, x * 2, x + 1, self.bias)",
        HEADS,
        init="self.bias = nn.Parameter(torch.randn(16, 16))",
    ),
    create_function_variant(
        "infinite-bias", f"return {CALL}(x, x * 2, x + 1, mask)", "torch.ones(16, 16).tril(-1).log()"
    ),
    create_function_variant("cross", f"return {CALL}(x[:, :, :4], x * 2, x + 1, mask[:, None, None])", KEY_MASK),
    create_function_variant(
        "one-head", f"return {CALL}(x, x * 2, x + 1, mask[:, None])", KEY_MASK, x="torch.randn(2, 16, 8)"
    ),
    create_function_variant(
        "grouped",
        f"return {CALL}(x, x[:, :2] * 2, x[:, 2:] + 1, mask[:, None, None], enable_gqa=True)",
        KEY_MASK,
        "grouped-attention",
    ),
    create_function_variant(
        "grouped-causal",
        f"options = {{}}\noptions['enable_gqa'] = True\nreturn {CALL}(x, mask, mask + 1, is_causal=True, **options)",
        "torch.randn(2, 2, 16, 8)",
        "grouped-attention",
    ),
    create_function_variant(
        "causal-over-cache",
        f"causal = x.size(2) > 1\nreturn {CALL}(x, mask, mask + 1, is_causal=causal)",
        "torch.randn(2, 4, 24, 8)",
        "causal-flag",
        unsafe=True,
    ),
    create_layer_variant(
        "multihead",
        "nn.MultiheadAttention(32, 4, batch_first=True)",
        "return self.layer(x, x, x, key_padding_mask=mask, need_weights=False)[0]",
    ),
    create_layer_variant(
        "multihead-weights", "nn.MultiheadAttention(32, 4, batch_first=True)", "return self.layer(x, x, x, mask)"
    ),
    create_layer_variant(
        "multihead-cross",
        "nn.MultiheadAttention(32, 4)",
        "x = x.transpose(0, 1)\nmixed, _ = self.layer(x[:4], x, x, mask, False)\nreturn mixed",
    ),
    create_layer_variant(
        "encoder",
        "nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), 2)",
        "return self.layer(x, mask=mask)",
        f"{CAUSAL_MASK}.triu(3)",
    ),
    create_layer_variant(
        "decoder-list",
        "nn.ModuleList([nn.TransformerDecoderLayer(32, 4, 64, batch_first=True) for _ in range(2)])",
        "y = x[:, :4]\nfor layer in self.layer:\n    y = layer(y, x, memory_key_padding_mask=mask)\nreturn y",
    ),
    create_layer_variant(
        "transformer",
        "nn.Transformer(32, 4, 1, 1, 64, batch_first=True)",
        "return self.layer(x, x * 2, tgt_mask=mask)",
        CAUSAL_MASK,
    ),
]
