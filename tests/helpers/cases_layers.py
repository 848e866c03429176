"""Differential cases for the helpers of batch norm, pooling and PyTorch's decompositions."""

from differential import Case

STATISTICS = "torch.randn(2, 3, 5), torch.randn(3), torch.rand(3) + 0.1, torch.randn(3), torch.randn(3)"
NORM_LAYER = "self.norm = nn.BatchNorm{}d(3)\nself.norm.running_mean.normal_()\nself.norm.running_var.uniform_(0.1, 2)"
UNSCRIPTED_ROUTES = ("eager", "dynamo", "onnx", "onnx-dynamo", "trace")
"""A scripted batch norm keeps the strides of its input, so the cases for that route apply `view` or `contiguous`."""
IMAGE = "torch.randn(2, 3, 7, 9)"
DEFAULT_WINDOWS = {"return_indices": True, "dilation": 1, "ceil_mode": False}


def build_pooling_cases(rank):
    pool, unpool, adaptive = (f"F.{name}{rank}d" for name in ("max_pool", "max_unpool", "adaptive_max_pool"))
    image = f"torch.randn(2, 3{', 6' * rank})"
    return [
        Case(pool, "unsupported-operator", callee=pool, sample_keywords=DEFAULT_WINDOWS),
        Case(f"{pool}-ties", "unsupported-operator", f"return {pool}(x.round(), 3, 2, 1, return_indices=True)", image),
        Case(
            unpool,
            "unsupported-operator",
            f"return {unpool}(x, indices, 2, 2, 0, {[2, 3] + [7] * rank})",
            f"*{pool}(torch.randn(2, 3{', 7' * rank}), 2, return_indices=True)",
            "x: Tensor, indices: Tensor",
            callee=unpool,
        ),
        Case(adaptive, "unsupported-operator", callee=adaptive, sample_keywords={"return_indices": False}),
    ]


CASES = [
    Case(
        "batch-norm-samples",
        "batch-norm",
        callee="F.batch_norm",
        sample_body="assert x0.dim() > 1  # one empty sample has no channel axis\nreturn {}",
        sample_keywords={"training": False},
        routes=UNSCRIPTED_ROUTES,
    ),
    Case(
        "batch-norm",
        "batch-norm",
        "return F.batch_norm(x, mean, variance, weight, bias, False, 0.1, 1e-3).view(-1)",
        STATISTICS,
        "x, mean, variance, weight, bias",
        callee="F.batch_norm",
        real_routes=("trace", "script"),
    ),
    Case(
        "batch-norm-hook",
        "batch-norm-layer",
        "return self.norm(x)",
        IMAGE,
        init=NORM_LAYER.format(2),
        routes=UNSCRIPTED_ROUTES,
    ),
    Case(
        "batch-norm-scripted-hook",
        "batch-norm-layer",
        "return self.norm(x.contiguous())",
        IMAGE,
        init=NORM_LAYER.format(2),
        real_routes=("script",),
    ),
    Case(
        "batch-norm-1d",
        "varying-batch-norm",
        "return self.norm(x.transpose(1, 2))",
        "torch.randn(2, 5, 3)",
        init=NORM_LAYER.format(1),
        replacement="return _call_with_2d_norms(self.norm, x.transpose(1, 2))",
    ),
    *(case for rank in (1, 2, 3) for case in build_pooling_cases(rank)),
    Case("adaptive-same-size", "unsupported-operator", "return F.adaptive_max_pool2d(x, (None, None))", IMAGE),
    Case("ceil-pool", "ceil-pool", "return F.avg_pool2d(x, (3, 2), 2, 1, True, False)", IMAGE, callee="F.avg_pool2d"),
    Case("ceil-pool-int", "ceil-pool", "return F.avg_pool2d(x, 2, ceil_mode=True)", f"({IMAGE} * 9).long()"),
    Case(
        "ceil-pool-layer",
        "ceil-pool",
        "return self.pool(x)",
        IMAGE,
        "x: Tensor",
        "self.pool = nn.AvgPool2d(3, 2, 1, ceil_mode=True)",
        real_routes=("export",),
    ),
    *(
        Case(
            f"decomposed-{operator}",
            "decomposed-operator",
            f"return {operator}({arguments})",
            replacement=f"return _call_decomposed({operator}, {arguments})",
        )
        for operator, arguments in [
            ("torch.heaviside", "x, x.flip(0)"),
            ("torch.renorm", "x, 2, dim=0, maxnorm=1.0"),
            ("torch.special.xlog1py", "x, x.abs()"),
            ("torch.rot90", "x, 1, (1, 2)"),
            ("F.softshrink", "x, lambd=0.3"),
        ]
    ),
]
