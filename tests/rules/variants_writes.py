"""Writes and subscripts that are sensitive to the execution mode, or that need a dedicated helper."""

from harness import Variant
from variants import DYNAMIC_BATCH, DYNAMIC_BATCH_AND_WIDTH, MASKED, PAIRED, create_write_variant

GAIN = "self.gain = nn.Parameter(torch.randn(8))"
WITH_PAIRS = {"inputs": PAIRED, "arguments": "x, i, j"}
LEVELS = """\
for level in range(5):
    m = x[:, :, 0].long() == level
    y[m] += self.gain
    y[x[:, :, 1] > level + 1] = 0"""
FILL_FUNCTION = "def fill(t: torch.Tensor):\n    t[t.sum(2) > 0] = 0"
EXPORT = {"targets": ("dynamo", "onnx")}

VARIANTS = [
    create_write_variant(
        "write-scaled",
        "y = y * 2\ny[:, 1] *= self.gain\ny[:, 2:4].clamp_(max=1)",
        init=GAIN,
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    create_write_variant("write-no-axes", "y[:, 1:3] = x.mean()", dynamic=DYNAMIC_BATCH_AND_WIDTH),
    create_write_variant(
        "mask-own", "y = y - 0.5\ny[y < 0] += 1.0\ny[y > 0.9] = 0.0", "mask-write", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    create_write_variant("mask-loop", LEVELS, "mask-write", init=GAIN, dynamic=DYNAMIC_BATCH),
    create_write_variant("mask-given-fill", "y[mask] = 0.0", "index-write", inputs=MASKED, arguments="x, mask"),
    create_write_variant("index-leading", "y[i[:2]] = x[:2] * 2", "index-write", **WITH_PAIRS),
    Variant(
        "read-computed", "advanced-index", "return x.exp()[:, i, j] * 2", dynamic=DYNAMIC_BATCH_AND_WIDTH, **WITH_PAIRS
    ),
    Variant(
        "ellipsis-rank", "ellipsis-slice", "return x.permute(1, 0, 2)[..., 1:3] * 2", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    Variant(
        "masked-select-rows",
        "mask-read",
        "return x + x.masked_select(x[:, :1] > 0).mean()",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    create_write_variant(
        "mask-sigmoid", "y[x > 0] = y[x > 0].sigmoid()", "mask-write", dynamic=DYNAMIC_BATCH_AND_WIDTH
    ),
    create_write_variant(
        "write-assumed-int", "y[:, self.options[0]] = 0.5", init="self.options = dict(zip(range(1), [2]))", unsafe=True
    ),
    Variant(
        "write-large-int",
        "slice-write",
        "y = x.abs()\ny[:, 1:3] = -100000\nreturn y.relu()",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
    ),
    create_write_variant("write-size-fill", "y[:, 1:3] = x.size(1) / 4"),
    Variant("promoted-attribute", "int-tensor-float", "return x.argmax(2) * self.scale", init="self.scale = 0.25"),
    create_write_variant(
        "export-fill", "y[:, 1:3] = 0\ny[0, :, ::3] = 0.5\ny[..., -1] *= 2", dynamic=DYNAMIC_BATCH_AND_WIDTH, **EXPORT
    ),
    create_write_variant(
        "export-last",
        "y[-1] = x[0]\ny[..., -1] += x[..., 0]\ny[:, -1] = x[:, 0]",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
        **EXPORT,
    ),
    create_write_variant("export-last-no-axes", "y[:, -1] += x.sum()", dynamic=DYNAMIC_BATCH_AND_WIDTH, **EXPORT),
    create_write_variant("export-last-own", "y[-1] *= y[-1]", dynamic=DYNAMIC_BATCH_AND_WIDTH, **EXPORT),
    create_write_variant(
        "export-value",
        "y[:, :2] = x.mean()\ny[:, 4:] = (x[:, :2] * 3).int()",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
        **EXPORT,
    ),
    create_write_variant(
        "export-mask", "y[x > 1] = 0.0\ny[x.sum(2) > 0] += self.gain", "mask-write", init=GAIN, **EXPORT
    ),
    create_write_variant("export-mask-loop", LEVELS, "mask-write", init=GAIN, dynamic=DYNAMIC_BATCH, **EXPORT),
    create_write_variant(
        "export-index", "y[:, i[:3]] = x[:, :3]\ny[:, :, j] = 0.0", "index-write", **WITH_PAIRS, **EXPORT
    ),
    create_write_variant(
        "export-paired",
        "y[:, torch.arange(2, device=x.device), x[0, :2].argmax(1)] = 1.0",
        "index-write",
        dynamic=DYNAMIC_BATCH_AND_WIDTH,
        **EXPORT,
    ),
    Variant("export-mask-shared", "mask-write", "y = x * 2\nfill(y)\nreturn y + 1", top=FILL_FUNCTION, **EXPORT),
    create_write_variant(
        "export-given-mask", "y[mask] += 1.0", "index-write", inputs=MASKED, arguments="x, mask", **EXPORT
    ),
    Variant("export-read", "advanced-index", "return x[..., i, j] + x[x > 0].sum()", **WITH_PAIRS, **EXPORT),
]
