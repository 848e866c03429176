"""Differential cases for the helpers that compute a part of a model in float32."""

from differential import Case

MATRICES = "torch.randn(3, 6, 8), torch.randn(3, 8, 6)"
MASKED = "torch.randn(3, 6), (torch.arange(6) < torch.tensor([[6], [2], [0]])).float()"


def build_case(name, rule, body="", inputs="torch.randn(3, 6, 8)", arguments="x: Tensor", **fields):
    return Case(name, f"half-{rule}", body, inputs, arguments, **fields)


CASES = [
    build_case("times", "constant", "return x + (1 - keep) * -1e9", MASKED, "x: Tensor, keep: Tensor"),
    build_case("fill", "constant", "return x.masked_fill(keep == 0, -1e9)", MASKED, "x: Tensor, keep: Tensor"),
    build_case("cumsum", "cumsum", callee="torch.cumsum"),
    build_case("divisor", "epsilon", "return x / (x.abs().sum(-1, keepdim=True) + 1e-9)"),
    build_case("logarithm", "epsilon", "return torch.log(x.abs() + 1e-10)"),
    build_case("squares", "squares", "return x * x.pow(2).mean(-1, keepdim=True).rsqrt()"),
    build_case("normalize", "norm", callee="F.normalize"),
    build_case("cosine", "norm", callee="F.cosine_similarity"),
    build_case("vector-norm", "norm", callee="torch.linalg.vector_norm"),
    build_case("logits", "logits", "return (x @ y).softmax(-1)", MATRICES, "x: Tensor, y: Tensor"),
    build_case(
        "einsum", "logits", "return torch.einsum('bij,bjk->bik', x, y).softmax(-1)", MATRICES, "x: Tensor, y: Tensor"
    ),
    build_case("product", "product", callee="torch.matmul"),
    build_case(
        "layer",
        "product",
        "return self.layer(x)",
        init="self.layer = nn.Linear(8, 4)",
        replacement="return _call_in_half(self.layer, x)",
    ),
]
