"""Differential cases for the helpers of the writes, indexing, arithmetic, shapes and precision rules."""

from differential import Case

EXPORT = {"options": {"targets": ("dynamo", "onnx")}, "routes": ("eager", "dynamo", "onnx", "onnx-dynamo")}
INDEXED = {
    "inputs": "torch.randn(3, 6, 8), torch.tensor([2, -3, 1]), torch.tensor([-1, 4, 0], dtype=torch.int32)",
    "arguments": "x, i, j",
}
MASKED = {"inputs": "torch.randn(3, 6, 8), torch.rand(3, 6) > 0.5", "arguments": "x, mask"}
ROWS = {"inputs": "torch.randn(8, 4), torch.tensor([3, 3, 0, 7, 0]), torch.randn(5, 4)", "arguments": "x, i, source"}
SCATTERED = {**ROWS, "inputs": "torch.randn(8, 4), torch.randint(5, (5, 4)), torch.randn(5, 4)"}
INTS = "torch.tensor([[2**40 + 3, -(2**40) - 5, 0, 7], [-1, 2**62, -(2**62), 255]])"
# A traced `chunk` scripts its helper, which only a real trace can do.
CHUNK_ROUTES = {"routes": ("eager", "dynamo", "onnx", "onnx-dynamo"), "real_routes": ("trace",)}
TOKEN = "self.token = nn.Parameter(torch.randn(8))"
HEADS = "q.view(2, 3, -1, 2).transpose(1, 2), k.view(2, 3, -1, 2).transpose(1, 2)"


def build_write_case(name, rule, statements, **fields):
    """The result is a view of the written tensor too, so that a lost alias shows."""
    return Case(name, rule, f"y = x.clone()\n{statements}\nreturn y, y[1:]", **fields)


def build_retired_case(call, statement):
    """`call` is what an earlier release wrote for `statement`."""
    body, replacement = f"y = x.clone()\n{statement}\nreturn y", f"y = x.clone()\nreturn {call}"
    return Case(call.partition("(")[0], "slice-write", body, replacement=replacement, **INDEXED)


def build_scatter_reduce_case(reduction, include_self):
    keywords = {"reduce": reduction, "include_self": include_self}
    call = f"torch.scatter_reduce(x, 0, i, source, {reduction!r}, include_self={include_self})"
    return Case("-".join(map(str, keywords.values())), "scatter-reduce", f"return {call}", **SCATTERED)


WRITES = [
    build_write_case("slice", "slice-write", "y[:, 1:-2] = x[:, :3]\ny[..., -3:] *= x[0, 0, :3]\ny[:, 5:2] = 1"),
    build_write_case("position", "slice-write", "y[:, -1] += x[:, 0]\ny[1, 2, 3] = 5.0\ny[0] = x[None, 1]"),
    build_write_case("steps", "slice-write", "y[:, 1::2] = x[:, :3]\ny[..., -7:7:3] = 0.5"),
    build_write_case("run", "slice-write", "y[:, 0] = x[:, 1]\ny[:, 1] = 2.0\ny[:, 2] += 1"),
    Case("layout", "slice-write", "y = x.transpose(1, 2) * 2\ny[:, :2] = 0.5\nreturn y.transpose(1, 2)"),
    build_write_case("slice-cast", "slice-write", "y[:, :2] = (x[:, :2] > 0).long()\ny[:, 3] = x.double().sum()"),
    build_write_case(
        "overflow", "slice-write", "y[0] = -1e9\ny[:, 0] = 65510.0\ny[..., 0] = -100000\ny[2, 2] = 3.4e38"
    ),
    build_write_case("last-in-place", "slice-write", "y[..., -1] += x[..., 0]\ny[:, -1] = -1e9", **EXPORT),
    build_write_case("mask", "mask-write", "y[x.sum(2) > 0] *= x[x.sum(2) > 0]\ny[:, x[0, :, 0] > 0] = 0.0"),
    build_write_case("mask-export", "mask-write", "y[x.sum(2) > 0] *= x[x.sum(2) > 0]", **EXPORT),
    build_write_case("mask-row", "mask-write", "y[x.sum(2) > 0] = self.token", init=TOKEN),
    build_write_case("mask-function", "mask-write", "y[x > 0] = torch.log(x[x > 0]) / y[x > 0].sigmoid()"),
    build_write_case(
        "mask-loop", "mask-write", "for n in range(5):\n    y[x.sum(2) > n] += 1\n    y[x.sum(2) < -n] = 0"
    ),
    build_write_case("mask-loop-export", "mask-write", "for n in range(5):\n    y[x.sum(2) < -n] = 0", **EXPORT),
    build_write_case("positions", "index-write", "y[:, i] = x[:, :3]\ny[..., j.long()] *= 2", **INDEXED),
    build_write_case("pairs", "index-write", "y[:, i, j] += x[:, 0, :3]", **INDEXED),
    build_write_case("picked", "index-write", "y[:, i] = 0.5\ny[..., j] += 1", **INDEXED),
    build_write_case("picked-export", "index-write", "y[:, i] = 0.5\ny[..., j] += 1", **INDEXED, **EXPORT),
    build_write_case("picked-mask", "index-write", "y[mask] = 0.5\ny[mask] = x[0, 0]", **MASKED),
    Case(
        "index-put", "index-write", "return torch.index_put(x, (i, j), x[0, :3])", callee="torch.index_put", **INDEXED
    ),
    Case("index-add-samples", "index-add", callee="torch.index_add"),
    Case(
        "index-add", "index-add", "return torch.index_add(x, 0, i, source, alpha=2)", callee="torch.index_add", **ROWS
    ),
    Case("index-add-ints", "index-add", "return (x > 0).index_add(0, i, source > 0, alpha=2)", **ROWS),
    build_write_case("index-add-in-place", "index-add", "y.index_add_(0, i, source)", **ROWS),
    build_write_case("put-add", "index-add", "y.index_put_((i - 8,), source, accumulate=True)", **ROWS),
    Case("put-add-samples", "index-add", callee="torch.index_put", sample_keywords={"accumulate": True}),
    Case("scatter-add-samples", "scatter-reduce", callee="torch.scatter_add"),
    Case(
        "scatter-add",
        "scatter-reduce",
        "return torch.scatter_add(x, 0, i, source)",
        callee="torch.scatter_add",
        **SCATTERED,
    ),
    Case(
        "scatter-aliased",
        "scatter-reduce",
        "y = self.layer(x)\ny.scatter_add_(0, i, source)\ny.scatter_reduce_(0, i, source, 'mean')\nreturn x",
        init="self.layer = dict(identity=nn.Identity()).get('identity')",
        **SCATTERED,
    ),
    Case("scatter-reduce-samples", "scatter-reduce", callee="torch.scatter_reduce"),
    *(
        build_scatter_reduce_case(reduction, include_self)
        for reduction in ("sum", "prod", "mean", "amax", "amin")
        for include_self in (True, False)
    ),
]

READS = [
    Case("from-start", "advanced-index", "return x[i, :, j]", **INDEXED),
    Case("take-at", "advanced-index", "return x.clone()[..., i, j]", **INDEXED),
    Case("take", "advanced-index", "return x[torch.arange(3), x[:, :, 0].argmax(1)]"),
    Case("ellipsis", "ellipsis-slice", "return x[..., 1:-1, ::2]"),
    *(
        Case(f"masked-{name}", "mask-read", f"return x[x[:, :, 1] > 0].{name}()")
        for name in ("sum", "mean", "max", "min")
    ),
    Case(
        "masked-select", "mask-read", "return torch.masked_select(x, x[:, :1] > 0).mean()", callee="torch.masked_select"
    ),
]

ARITHMETIC = [
    Case("flags", "bool-flag", "m, flag = x > 0, x.dim() > 2\nreturn m, m | flag, m & flag, m ^ flag, m | (not flag)"),
    Case("clamp", "int-clamp", "return torch.clamp(x.long(), -2, 2**41)", INTS, callee="torch.clamp"),
    Case("clamp-crossed", "int-clamp", "return x.int().clamp(3, -2)", INTS),
    Case(
        "cumsum", "int-cumsum", "return torch.cumsum(x.long(), 1)", INTS, callee="torch.cumsum", real_routes=("export",)
    ),
    Case("cumsum-long", "int-cumsum", "return x.int().cumsum(0)", "torch.randint(2**30, (300, 2))"),
    Case("modulo", "tensor-remainder", "return x.long() % -7, torch.fmod(x.long(), 2**31 - 1)", INTS),
    Case("modulo-mersenne", "tensor-remainder", "return x.long() % (2**61 - 1)", INTS, real_routes=("script",)),
    Case(
        "modulo-tensor",
        "tensor-remainder",
        "return torch.remainder(x.long(), divisor), x.long().fmod(divisor)",
        f"{INTS}, torch.tensor([3, -5, 2**33, -1])",
        "x, divisor",
        callee="torch.remainder",
    ),
    Case(
        "modulo-float-tensor",
        "tensor-remainder",
        "return x.long() % divisor, x.long().fmod(divisor)",
        "torch.tensor([60001, -7, 5, 9]), torch.tensor([0.3, 2.5, -1.1, 4.0])",
        "x, divisor",
    ),
    Case("remainder", "int-remainder", "return x * ((2 - x.size(2)) % 4) + x.size(1) % -4", real_routes=("script",)),
    Case(
        "traced-device",
        "factory-device",
        "return torch.arange(x.size(1))",
        replacement="return torch.arange(x.size(1), device=_traced_device(x))",
    ),
    Case("as-float", "int-float-arithmetic", "return x * (x.size(2) + 0.5)"),
    Case("promoted", "int-tensor-float", "return x.long() * 0.25, x.long() / 3, x.int() > 0.5", INTS),
    Case(
        "promoted-by-annotation",
        "int-tensor-float",
        "return x.long() * stride, x.long() * factor",
        f"{INTS}, 2, 0.5",
        "x, stride: float, factor: float",
    ),
    Case("byte", "byte-cast", "return (x.long().byte() * 3 + 200).float()", INTS),
]

SHAPES = [
    Case("chunk-samples", "chunk", callee="torch.chunk", **CHUNK_ROUTES),
    Case("chunk", "chunk", "return torch.chunk(x, 3, 2)", callee="torch.chunk", **CHUNK_ROUTES),
    Case(
        "chunk-unpacked", "chunk", "a, b, c = x.chunk(4, 1)\nreturn a, b, c", routes=("script",), real_routes=("trace",)
    ),
    Case(
        "chunk-piece", "chunk", "return x.chunk(3, -1)[2]", routes=("eager", "dynamo", "script"), real_routes=("trace",)
    ),
    Case("tile", "tile", "return torch.tile(x, (2, 3))", callee="torch.tile"),
    Case("tile-adds-axes", "tile", "return x.tile(2, 3, 2), x.tile(0, 2)", "torch.randn(4)"),
    Case(
        "repeat",
        "repeat-interleave",
        "return torch.repeat_interleave(x, x.size(0), -2)",
        callee="torch.repeat_interleave",
    ),
    Case("squeeze-samples", "squeeze-all", callee="torch.squeeze"),
    Case("squeeze", "squeeze-all", "return x.squeeze()", "torch.randn(1, 3, 1, 2)"),
    Case("pad-samples", "constant-pad", callee="torch.constant_pad_nd"),
    Case("pad", "constant-pad", "return F.pad(x, (-1, 2, 1, -2), 'constant', 1.5)", callee="F.pad"),
    Case("pad-large-int", "constant-pad", "return F.pad(x, (1, 0), value=1152921504606846977)", INTS),
    Case("negative-pad", "negative-pad", "return F.pad(x, (-1, 2, 0, -2), value=1152921504606846977)", INTS),
    Case("trim", "negative-pad", "n = x.size(0)\nreturn F.pad(x, (-1, -n))"),
    Case("empty-seed", "empty-cat", "return torch.cat([torch.empty(0), x, x], 1)", callee="torch.cat"),
    Case(
        "growing-seed", "empty-cat", "y = torch.empty(0)\nfor _ in range(2):\n    y = torch.cat([y, x], -1)\nreturn y"
    ),
    Case(
        "heads",
        "split-heads",
        f"q, k = self.qk(x).split(6, dim=2)\nreturn {HEADS}",
        "torch.randn(2, 3, 4)",
        init="self.qk = nn.Linear(4, 12)",
    ),
]

RETIRED = [
    build_retired_case("_set_slice(y, 1, 1, -2, x[:, :3])", "y[:, 1:-2] = x[:, :3]"),
    build_retired_case("_set_index(y, -1, -1, x[..., 0])", "y[..., -1] = x[..., 0]"),
    build_retired_case("_set_steps(y, 1, 1, None, 2, x[:, :3])", "y[:, 1::2] = x[:, :3]"),
    build_retired_case("_set_masked(y, 0, x.sum(2) > 0, y * 2)", "y[x.sum(2) > 0] *= 2"),
    build_retired_case("_fill_at(y, 1, i, torch.full_like(y, 0.5))", "y[:, i] = 0.5"),
    build_retired_case("_scatter(y, 1, i, x[:, :3])", "y[:, i] = x[:, :3]"),
    build_retired_case("_index_add_masked(y, 1, i.abs(), x[:, :3], 2)", "y.index_add_(1, i.abs(), x[:, :3], alpha=2)"),
    build_retired_case("_index_add_scatter(y, 1, i.abs(), x[:, :3])", "y.index_add_(1, i.abs(), x[:, :3])"),
    build_retired_case("_put_add_masked(y, [i, j], x[0, :3])", "y.index_put_([i, j], x[0, :3], True)"),
    build_retired_case("_put_add_scatter(y, [i], x)", "y.index_put_([i], x, True)"),
    build_retired_case("_narrow(y, -1, -3, 3)", "y = y.narrow(-1, -3, 3)"),
    *(
        build_retired_case(f"_masked_{name}(y, x[:, :1] > 0)", f"y = y.masked_select(x[:, :1] > 0).{name}()")
        for name in ("sum", "mean", "max", "min")
    ),
]

CASES = [*WRITES, *READS, *ARITHMETIC, *SHAPES, *RETIRED]
