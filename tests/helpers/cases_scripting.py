"""Differential cases for the helpers of the rules for TorchScript."""

from differential import Case

CASES = [
    Case(
        "factory-device",
        "factory-device",
        "return x + (torch.arange(8) / x.size(2)).to(x.device)",
        arguments="x: Tensor",
        real_routes=("trace", "script"),
    )
]
