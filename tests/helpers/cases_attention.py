"""Differential cases for the helpers of attention."""

import textwrap
from dataclasses import replace

from differential import Case
from variants_attention import VARIANTS

CALL = "F.scaled_dot_product_attention"
HEADS = "torch.randn(2, 4, 5, 8), torch.randn(2, 4, 6, 8), torch.randn(2, 4, 6, 8)"
LARGE_LOGIT_FACTOR = 6
"""TensorRT's fusion requires a product in float16, so a logit of 50 has an error of 50 * 2**-11: 6 tolerances."""


def drop_unspecified_result(output, query, key, *_):
    """PyTorch's kernels disagree on a non-finite query or key: for one row they give NaN, zeros or a finite average."""
    return output if query.isfinite().all() and key.isfinite().all() else output.new_zeros(output.shape)


def build_layer_case(variant):
    """Gradients disable the eager fast path, whose strides no export has, with or without the fix."""
    return Case.from_variant(
        replace(variant, body="with torch.enable_grad():\n" + textwrap.indent(variant.body, "    "))
    )


def build_case(name, rest, mask="torch.zeros(1, dtype=torch.bool)", heads=HEADS, **fields):
    body = f"return {CALL}(q, k, v{rest})"
    return Case(
        name, "fused-attention", body, f"{heads}, {mask}", "q, k, v, m", normalize=drop_unspecified_result, **fields
    )


CASES = [
    Case(
        "samples",
        "fused-attention",
        callee=CALL,
        sample_keywords={"dropout_p": 0.0},
        tolerance_factor=LARGE_LOGIT_FACTOR,
        normalize=drop_unspecified_result,
    ),
    build_case("arguments", ", m, 0.0, False, scale=0.3", "torch.rand(5, 6) > 0.3", callee=CALL),
    build_case("scale", ", scale=0.3", real_routes=("export", "trace", "script")),
    build_case("large-logits", ", scale=8.0", tolerance_factor=LARGE_LOGIT_FACTOR),
    build_case("causal", ", is_causal=True"),
    build_case("empty-row", ", m", "torch.ones(5, 6, dtype=torch.bool).tril(-1)"),
    build_case("padding", ", m", "torch.rand(2, 1, 1, 6) > 0.3"),
    build_case("bias", ", m", "torch.randn(4, 5, 6)"),
    build_case("least-float-and-infinity", ", m.log() + torch.finfo(m.dtype).min", "torch.ones(5, 6).tril()"),
    build_case("grouped", "[:, :2], enable_gqa=True", heads=HEADS.replace("4, 6", "2, 6", 1)),
    *(build_layer_case(variant) for variant in VARIANTS if variant.rule == "attention-layer"),
]
