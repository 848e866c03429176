"""Variants that overflow or underflow in half precision with these inputs, beyond the samples."""

from harness import Variant

LARGE = "torch.randn(3, 6, 64) * 300"
WITH_ZEROS = "torch.rand(3, 6, 64) * (torch.arange(6) > 0)[:, None]"
HEADS = "torch.randn(2, 2, 32, 64) * 120"
MASKED_INPUTS = "torch.randn(3, 16), torch.arange(16) < torch.tensor([[16], [9], [0]])"
VALUES = "(x / 120)"


def create_variant(name, rule, body, inputs=LARGE, top="", **fields):
    return Variant(f"half-{name}", f"half-{rule}", body, inputs, top=f'PRECISION = "fp16"\n{top}', **fields)


def create_masked_variant(name, body, **fields):
    return create_variant(name, "constant", body, MASKED_INPUTS, arguments="x, keep", **fields)


VARIANTS = [
    create_variant("rms-power", "squares", "return x / (torch.mean(x**2, dim=-1, keepdim=True) + 1e-6) ** 0.5"),
    create_variant(
        "rms-product", "squares", "scale = (x * x).mean(-1, keepdim=True).add(1e-6).rsqrt()\nreturn x * scale"
    ),
    create_variant(
        "layer-norm",
        "squares",
        "u = x.mean(1, keepdim=True)\ns = (x - u).pow(2).mean(1, keepdim=True)\n"
        "return (x - u) / torch.sqrt(s + self.eps)",
        init="self.eps = 1e-6",
    ),
    create_variant(
        "variance", "squares", "var = x.var(-1, keepdim=True)\nx = x - x.mean(-1, keepdim=True)\nreturn x / var.sqrt()"
    ),
    create_variant("magnitude", "squares", "return torch.sqrt(x[:, :3] ** 2 + x[:, 3:] ** 2)"),
    create_variant("log-power", "squares", "return torch.log10(x.square().sum(-1).clamp(min=1e-10))"),
    create_variant("norm-method", "norm", "return x / (x.norm(dim=-1, keepdim=True) + 1e-6)"),
    create_variant("norm-of-difference", "norm", "y = x.flip(0) * 0.5\nreturn torch.linalg.vector_norm(x - y, dim=-1)"),
    create_variant("cosine", "norm", "return F.cosine_similarity(x, x + x.flip(1), dim=-1)"),
    create_variant(
        "cosine-layer", "norm", "return self.cos(x, x + x.flip(1))", init="self.cos = nn.CosineSimilarity(-1)"
    ),
    create_variant("std", "norm", "return x / x.std(-1, keepdim=True)"),
    create_variant("fused", "logits", f"return F.scaled_dot_product_attention(x, x.flip(2), {VALUES})", HEADS),
    create_variant(
        "masked-logits",
        "logits",
        f"""
        scores = torch.matmul(x * 0.125, x.flip(2).transpose(2, 3))
        if self.masks:
            scores = scores.masked_fill(x[:, :, :, :1].transpose(2, 3) > 200, float("-inf"))
        return self.softmax(scores) @ {VALUES}
        """,
        HEADS,
        init="self.masks, self.softmax = True, nn.Softmax(-1)",
    ),
    create_variant(
        "einsum",
        "logits",
        f"""
        scores = torch.einsum("bhid,bhjd->bhij", x, x.flip(2)) * 0.125
        return F.softmax(scores.float(), dim=-1).type_as(x) @ {VALUES}
        """,
        HEADS,
    ),
    create_masked_variant("named-constant", "return (x - BIG * (~keep).type_as(x))[:2].softmax(-1)", top="BIG = 1e12"),
    create_masked_variant("fill", "return x.masked_fill(~keep, self.fill)[:2].softmax(-1)", init="self.fill = -1e9"),
    create_masked_variant(
        "where", "return torch.where(keep, x / 8, torch.finfo(torch.float32).min).softmax(-1)", unsafe=True
    ),
    create_variant("divisor", "epsilon", "total = x.sum(-1, keepdim=True) + 1e-9\nreturn x / total", WITH_ZEROS),
    create_variant("logarithm", "epsilon", "return torch.log(x + 1e-10)", WITH_ZEROS),
    create_variant(
        "inverse-root", "epsilon", "return x * x.sum(-1, keepdim=True).clamp_min(1e-12).rsqrt()", WITH_ZEROS
    ),
]
