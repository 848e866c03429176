"""Variants of the code that each rule reports, beyond the samples. Every one gets a fix."""

from harness import Variant

DYNAMIC_BATCH_AND_WIDTH = {(0, 2): "torch.randn(5, 6, 11)"}
DYNAMIC_BATCH = {(0,): "torch.randn(5, 6, 8)"}
PAIRED = "torch.randn(3, 6, 8), torch.tensor([2, -3, 0, 1]), torch.tensor([-1, 4, 0, -5])"
MASKED = "torch.randn(3, 6, 8), torch.rand(3, 6) > 0.5"
ROWS = "torch.randn(5, 4), torch.tensor([3, 3, 0, 7, 0])"
INDEX = "self.register_buffer('index', torch.tensor([1, 0]))"
LARGE_FILL = "y = x.abs()\n{} = -1e9\nreturn y.relu()"


def create_write_variant(name, statements, rule="slice-write", **fields):
    return Variant(name, rule, f"y = x.sigmoid()\n{statements}\nreturn y + 1", **fields)


VARIANTS = [
    Variant(
        "remainder-negative",
        "int-remainder",
        "return x * ((2 - x.size(2)) % 4) + x.size(1) % -4",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant(
        "remainder-augmented", "int-remainder", "n = -x.size(2)\nn %= 5\nreturn x + n", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    Variant("remainder-power", "int-remainder", "return x * (x.size(1) % 2**2)", unsafe=True),
    Variant(
        "int-plus-float",
        "int-float-arithmetic",
        "return x * (x.size(2) + 0.5) - 1.5 / x.size(1)",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant("pad-after-return", "pad-in-branch", "if x.size(1) > 9:\n    return x + 1\nreturn F.pad(x, (1, 2))"),
    Variant("pad-crops", "constant-pad", "return F.pad(x.relu(), (-1, 2, 1, -2))", dynamic=DYNAMIC_BATCH),
    Variant(
        "chunk-uneven",
        "chunk",
        "a, b, c = torch.chunk(x, 3, dim=2)\nreturn a * b, c + 1",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant("chunk-fewer", "chunk", "a, b, c = x.chunk(4, 1)\nreturn a * b + c", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant("chunk-batch-one", "chunk", "a, b = x.chunk(2, 1)\nreturn (a * b).transpose(1, 2)", "torch.randn(1, 6, 8)"),
    Variant("chunk-indexed", "chunk", "return x.chunk(3, -1)[2] * 2", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant(
        "chunk-listed", "chunk", "parts = x.chunk(2, 1)\nreturn parts[0] * parts[-1]", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    Variant("ellipsis-two", "ellipsis-slice", "return x[..., 1:3, ::2] * 2", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant("ellipsis-mixed", "ellipsis-slice", "return x[0, ..., None, -3:] * 2", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    create_write_variant("write-middle", "y[:, 2:5] = y[:, 2:5].exp()", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    create_write_variant("write-to-the-end", "y[:, :, 1:8] = x[:, :, :7]", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    create_write_variant("write-whole", "y[:] = x[0]", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    create_write_variant("write-first-row", "y[0] = x[1]", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    create_write_variant(
        "write-last", "y[..., -1] = y[..., -1] * 1.5\ny[..., -1, :] *= 2", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    create_write_variant("write-negative", "y[:, -4:-1] += x[:, :1]", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    create_write_variant("write-fill", "y[:, 1:3] = 0", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant("write-large-fill", "slice-write", LARGE_FILL.format("y[:, 1:3]"), dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant("write-large-half", "slice-write", LARGE_FILL.format("y[:, 1:3]"), "torch.randn(3, 6, 8).half()"),
    create_write_variant("write-one-element", "y[1, 2, 3] = 5.0", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    create_write_variant("write-two-axes", "y[:, 1:3, 2:5] = x[:, :2, :3]", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    create_write_variant(
        "write-computed", "k = x.size(2) // 4\ny[:, :-1, k : 2 * k] = x[:, 1:, :k]", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    create_write_variant(
        "write-steps", "y[:, :, 0::2] = x[:, :, 0::2].sin()\ny[:, 1:5:3] = 0.5", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    create_write_variant(
        "write-methods", "y[:, :2].mul_(3)\ny[:, 4:].copy_(x[:, :2])\ny[0, 3].zero_()", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    create_write_variant(
        "write-run", "y[:, 1] = x[:, 0]\ny[:, 2] += 1\ny[:, 0] = 0.5", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    create_write_variant(
        "write-loop", "for i in range(1, 3):\n    y[:, i] = y[:, i - 1] + x[:, i]", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    Variant(
        "write-zeros",
        "slice-write",
        "y = torch.zeros_like(x)\ny[:, :-1] = x[:, 1:]\nreturn y",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant(
        "write-cast",
        "slice-write",
        "y = (x * 9).int()\ny[:, :2] = x[:, :2] * 5\nreturn y",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant(
        "write-transposed",
        "slice-write",
        "y = x.transpose(1, 2).exp()\ny[:, :2] = 0.5\nreturn y * 2",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    create_write_variant("mask-fill", "y[x > 0] = 0.0", "mask-write", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant("mask-large-fill", "mask-write", LARGE_FILL.format("y[x > 1]"), dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant("mask-large-partitioned", "mask-write", LARGE_FILL.format("y[x > 1]") + " + i.sum()", PAIRED, "x, i, j"),
    create_write_variant(
        "mask-rows", "y[x[:, :, 0] > 0] += self.row.weight", "mask-write", init="self.row = nn.Embedding(1, 8)"
    ),
    create_write_variant("write-parameter", "y[:, 0] = self.token", init="self.token = nn.Parameter(torch.randn(8))"),
    create_write_variant(
        "mask-token", "y[x.sum(2) > 0] = self.token", "mask-write", init="self.token = nn.Parameter(torch.randn(8))"
    ),
    create_write_variant("mask-given", "y[mask] += x[mask] * 2", "mask-write", inputs=MASKED, arguments="x, mask"),
    create_write_variant("mask-axis", "y[:, x[0, :, 0] > 0] = -1.0", "mask-write", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    create_write_variant(
        "mask-function", "m = x > 0\ny[m] = torch.log(x[m]) * y[m]", "mask-write", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    create_write_variant("index-rows", "y[:, i[:3]] = x[:, :3]", "index-write", inputs=PAIRED, arguments="x, i, j"),
    create_write_variant(
        "index-fill", "y[:, :, j] = 0.0", "index-write", inputs=PAIRED, arguments="x, i, j", dynamic=DYNAMIC_BATCH
    ),
    create_write_variant(
        "index-pairs", "y[i.long(), j.long()] += 2.0", "index-write", inputs=PAIRED, arguments="x, i, j"
    ),
    create_write_variant(
        "index-buffer", "y[:, self.index] = x[:, :2]", "index-write", init=INDEX, dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    Variant("index-put", "index-write", "return x.index_put((i, j), x[0, :4]) * 2", PAIRED, "x, i, j"),
    Variant("add-alpha", "index-add", "return x.new_ones(8, 4).index_add(0, i, x, alpha=0.5)", ROWS, "x, i"),
    Variant("add-columns", "index-add", "return torch.index_add(x.new_ones(4, 8), 1, i, x.t())", ROWS, "x, i"),
    Variant("add-put", "index-add", "y = x.new_ones(8, 4)\ny.index_put_([i - 8], x, True)\nreturn y", ROWS, "x, i"),
    Variant("read-lists", "advanced-index", "return x[[1, 0], :, [1, -1]] * 2", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    Variant(
        "read-buffer",
        "advanced-index",
        "return x[self.index, :, self.index] * 2",
        init=INDEX,
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant(
        "read-none",
        "advanced-index",
        "return x[[0, 1], :, None, self.index] * 2",
        init=INDEX,
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant(
        "read-best",
        "advanced-index",
        "return x[torch.arange(x.size(0)), x[:, :, 0].argmax(1)] * 2",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    Variant(
        "read-adjacent", "advanced-index", "return x[:, i, j] * 2", PAIRED, "x, i, j", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    Variant(
        "read-trailing", "advanced-index", "return x[..., i, j] * 2", PAIRED, "x, i, j", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
]
