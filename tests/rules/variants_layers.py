"""Variants of the construction of batch norm layers, beyond the sample. Every one gets a fix."""

from harness import Variant

RANDOMISE_STATE = """
for layer in self.modules():
    for name in ("running_mean", "running_var", "weight", "bias"):
        if "Norm" in type(layer).__name__ and getattr(layer, name) is not None:
            nn.init.uniform_(getattr(layer, name), 0.5 if name == "running_var" else -1.0, 1.5)
"""
IMAGE = "torch.randn(1, 64, 28, 28)"
CONV = "nn.Conv2d(64, 64, 3, padding=1, bias=False)"
FACTORY = f"def block(norm=nn.BatchNorm2d):\n    return nn.Sequential({CONV}, norm(64), nn.ReLU())"


def create_variant(name, layers, inputs=IMAGE, body="return self.layers(x)", **fields):
    return Variant(
        name,
        "batch-norm-layer",
        body,
        inputs,
        init=f"self.layers = nn.Sequential({layers}){RANDOMISE_STATE}",
        unsafe=True,
        **fields,
    )


VARIANTS = [
    create_variant(
        "norm-2d",
        f"{CONV}, nn.BatchNorm2d(64), {CONV}",
        dynamic={(0, 2): "torch.randn(3, 64, 9, 28)"},
        inputs="torch.randn(2, 64, 28, 28)",
    ),
    create_variant(
        "norm-1d", "nn.Conv1d(64, 64, 3), nn.BatchNorm1d(64), nn.Conv1d(64, 64, 3)", "torch.randn(1, 64, 784)"
    ),
    create_variant(
        "norm-3d", "nn.Conv3d(32, 32, 3), nn.BatchNorm3d(32), nn.Conv3d(32, 32, 3)", "torch.randn(1, 32, 8, 28, 28)"
    ),
    create_variant("norm-not-affine", f"{CONV}, nn.BatchNorm2d(64, affine=False), {CONV}"),
    create_variant("norm-sync", f"{CONV}, nn.SyncBatchNorm(64), {CONV}"),
    create_variant("norm-factory", "block(), block()", top=FACTORY),
    create_variant(
        "norm-partitioned",
        f"{CONV}, nn.BatchNorm2d(64), {CONV}",
        f"{IMAGE}, torch.arange(28)",
        "return self.layers(x) + i.float()",
        arguments="x, i",
    ),
]
