"""Variants for the rules about single operators, beyond the samples. Every one gets a fix."""

from harness import Variant
from variants import DYNAMIC_BATCH, DYNAMIC_BATCH_AND_WIDTH

SMALL_INTS = "torch.randint(-9, 99, (3, 6))"
LARGE = "torch.randint(-(2**58), 2**58, (3, 6))"
MORE_LARGE = {(0, 1): "torch.randint(-(2**58), 2**58, (4, 19))"}
DIVISORS = "(torch.arange(6, device=x.device) * 40001 - 100003)"
EDGES = "torch.randn(5, 3), torch.tensor([1, 4, 1, 0, 4, 1, 3, 0]), torch.randn(8, 3)"
VOLUME = "torch.randn(2, 2, 4, 5, 6), torch.randn(2, 3, 4, 2, 3) * 0.7"
PARTITIONED = "torch.randn(3, 6, 8), torch.arange(4)"
REPEATED_CONDITION = (
    "if self.depth > 0:\n    skip = x.cos()\nx = x * 2\nif self.depth > 0:\n    x = torch.cat([skip, x], 1)\nreturn x"
)
CAMERAS = "(torch.randn({0}, 4, 4) * 0.2 + torch.eye(4)).flip(1)"


def create_scatter_variant(name, call, **fields):
    body = f"index = i.unsqueeze(1).expand_as(rows)\n{call}"
    return Variant(name, "scatter-reduce", body, EDGES, "x, i, rows", **fields)


def create_flag_variant(name, mask, flag):
    body = f"return torch.where({mask}, x, x * 0.1)"
    return Variant(name, "bool-flag", body, init=f"self.flag = {flag}", dynamic=DYNAMIC_BATCH_AND_WIDTH)


def create_volume_variant(name, call, **fields):
    return Variant(
        name,
        "volume-sample",
        f"grid = grid.reshape(-1, 3, 4, 2, 3)\nreturn {call}",
        VOLUME,
        "x, grid",
        unsafe=True,
        **fields,
    )


VARIANTS = [
    Variant(
        "device-grid",
        "factory-device",
        "return x + (torch.arange(x.size(2)) / x.size(2)).type_as(x)",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant(
        "float-halved", "int-tensor-float", "return x.long() / 4", SMALL_INTS, dynamic={(0,): "torch.ones(5, 6).long()"}
    ),
    Variant("float-compared", "int-tensor-float", "return (x.long() >= 20.5).float()", SMALL_INTS),
    Variant("float-mask", "int-tensor-float", "return x + torch.mul(x > 0, 0.5)", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant(
        "modulo-negative", "tensor-remainder", "return torch.remainder(x.long(), -100003)", LARGE, dynamic=MORE_LARGE
    ),
    Variant("modulo-power", "tensor-remainder", "return x.int() % (2**17 - 1)", "torch.randint(2**30, (3, 6)).int()"),
    Variant("modulo-int32", "tensor-remainder", "return x.int() % 100003", "torch.randint(2**20, 2**30, (3, 6)).int()"),
    Variant(
        "modulo-fmod", "tensor-remainder", "return x.int().fmod(100003)", "torch.randint(-(2**30), 2**30, (3, 6)).int()"
    ),
    Variant("modulo-tensor", "tensor-remainder", f"return x.long() % {DIVISORS}", LARGE),
    Variant("modulo-fmod-tensor", "tensor-remainder", f"return x.long().fmod({DIVISORS})", LARGE),
    Variant("cumsum-index", "int-cumsum", "return x[0][(x[:, :, 0] > 0).cumsum(0)] * 2"),
    Variant("cumsum-last", "int-cumsum", "return torch.cumsum(x.long(), dim=-1)", LARGE, dynamic=MORE_LARGE),
    Variant(
        "cumsum-long", "int-cumsum", "return x.long().cumsum(1)", "torch.rand(2, 20000) * 2**30", targets=("dynamo",)
    ),
    Variant("clamp-low", "int-clamp", "return (x.int() * 3000001).clamp_min(-20000001)", SMALL_INTS),
    Variant(
        "clamp-by-size",
        "int-clamp",
        "return x + (x * 9).long().clamp(0, x.size(2) - 1)",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant(
        "clamp-index",
        "int-clamp",
        "i = x[0, 0].long() * 9\ni.clamp_(0, 5)\nreturn x[:, i] * 2",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant(
        "bool-sum", "bool-arithmetic", "return torch.where((x < -1) + (x > 1), x, -x)", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    Variant(
        "bool-in-place",
        "bool-arithmetic",
        "m = x > -1\nm *= x < 1\nreturn torch.where(m, x, -x)",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    create_flag_variant("flag-or-true", "self.flag | (x > 0)", True),
    create_flag_variant("flag-and-true", "(x > 0) & self.flag", True),
    create_flag_variant("flag-xor-true", "(x > 0) ^ self.flag", True),
    Variant(
        "byte-wraps",
        "byte-cast",
        "return ((x.sigmoid() * 255).byte() * 3 - 7).float()",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant("masked-sum-rows", "mask-read", "return x + torch.sum(x[x[:, :, 0] > 0])", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant("masked-max", "mask-read", "y = x.tanh()\nreturn y - y[y < 0].max()", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant("masked-min", "mask-read", "y = x.tanh()\nreturn y - y[y > 0].min()", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    create_scatter_variant(
        "scatter-add", "y = x * 2\ny.scatter_add_(0, index, rows)\nreturn y", dynamic={(0,): "torch.randn(7, 3)"}
    ),
    create_scatter_variant("scatter-max-alone", "return x.scatter_reduce(0, index, rows, 'amax', include_self=False)"),
    create_scatter_variant(
        "scatter-mean-alone", "return torch.scatter_reduce(x, -2, index, rows, reduce='mean', include_self=False)"
    ),
    create_scatter_variant("scatter-min", "return x.scatter_reduce(0, index, rows, 'amin')"),
    create_scatter_variant(
        "scatter-chosen", "return x.scatter_reduce(0, index, rows, self.how)", init="self.how = 'mean'"
    ),
    Variant("tile-two", "tile", "return torch.tile(x, (2, 3)).cos()", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant("tile-known-rank", "tile", "return x.reshape(-1, 2, 3).tile(2).cos()", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant(
        "repeat-last",
        "repeat-interleave",
        "return x.repeat_interleave(2, dim=-1).cos()",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant(
        "repeat-by-size",
        "repeat-interleave",
        "return torch.repeat_interleave(x, x.size(0), 1) * 2",
        dynamic=DYNAMIC_BATCH,
    ),
    Variant(
        "crop-both-ends",
        "negative-pad",
        "return F.pad(x, (-1, -2, 1, -1), value=0.5).relu()",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant("crop-computed", "negative-pad", "n = x.size(1) // 3\nreturn F.pad(x, (n, -n)).relu()", unsafe=True),
    Variant(
        "seed-literal",
        "empty-cat",
        "return torch.cat([x.new_zeros(0), x.relu(), x], 1) * 2",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant(
        "seed-grows",
        "empty-cat",
        "y = torch.empty(0, device=x.device)\nfor n in range(2):\n    y = torch.cat((y, x + n), dim=1)\nreturn y",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant(
        "rank-merged",
        "high-rank",
        "return x.view(-1, 2, 3, 2, 2, 2, 2, 2, 2).permute(0, 3, 6, 4, 7, 1, 2, 5, 8).reshape(-1, 24).relu()",
        "torch.randn(4, 3, 8, 16)",
        dynamic={(0,): "torch.randn(6, 3, 8, 16)"},
    ),
    Variant("fold-uneven", "fold", "return F.fold(x.relu(), (5, 13), (2, 3), stride=(2, 3))", dynamic=DYNAMIC_BATCH),
    Variant("fold-unbatched", "fold", "return F.fold(x.relu(), 6, 2, stride=2)", "torch.randn(8, 9)"),
    Variant("sort-smallest", "sort-head", "return torch.sort(x).values[..., :3] * 2", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant(
        "sort-indices",
        "sort-head",
        "return x.argsort(1, descending=True)[:, :2]",
        unsafe=True,
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    create_volume_variant("volume-border", "F.grid_sample(x, grid, padding_mode='border', align_corners=False)"),
    create_volume_variant(
        "volume-zeros", "F.grid_sample(x, grid, align_corners=True)", dynamic={(2,): "torch.randn(2, 2, 7, 5, 6)"}
    ),
    Variant(
        "inverse-pivots", "matrix-inverse", "return x.inverse()", CAMERAS.format(3), dynamic={(0,): CAMERAS.format(5)}
    ),
    Variant("inverse-known-size", "matrix-inverse", "return x.reshape(-1, 4, 4).inverse()", CAMERAS.format(3)),
    Variant("chunk-partitioned", "chunk", "a, b = x.chunk(2, -1)\nreturn a * b + i.float()", PARTITIONED, "x, i"),
    Variant("chunk-six", "chunk", "a, b, c, d, e, f = x.chunk(6, dim=1)\nreturn a * b + c * d - e * f"),
    Variant("twin-tensor", "branch-binding", REPEATED_CONDITION, init="self.depth = 2"),
    Variant(
        "complex-shared",
        "complex-product",
        "turn = torch.polar(torch.ones_like(angle), angle)\n"
        "q = torch.view_as_complex(x.reshape(x.size(0), 6, 4, 2))\n"
        "k = torch.view_as_complex(x.cos().reshape(x.size(0), 6, 4, 2))\n"
        "return torch.view_as_real(q * turn) + torch.view_as_real(k * turn)",
        "torch.randn(3, 6, 8), torch.randn(6, 4)",
        "x, angle",
    ),
    Variant(
        "complex-named",
        "complex-product",
        "turn = torch.polar(torch.ones_like(angle), angle)\n"
        "pairs = torch.view_as_complex(x.reshape(x.size(0), 6, 4, 2))\n"
        "return torch.view_as_real(pairs * turn).flatten(2)",
        "torch.randn(3, 6, 8), torch.randn(6, 4)",
        "x, angle",
        dynamic=DYNAMIC_BATCH,
    ),
]
