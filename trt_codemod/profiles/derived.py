"""A profile of standard TensorRT. It is derived from upstream's documentation, and holds no measurement."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trt_codemod.core.routes import Route, Target


class DerivedProfile(NamedTuple):
    """Lists the failures measured with TensorRT-RTX whose cause standard TensorRT is documented not to have."""

    tensorrt_releases: Sequence[str]
    """The releases whose lists of ONNX operators were read, oldest first."""
    torch_tensorrt_releases: Sequence[str]
    """The releases whose converter registries were read."""
    rules: Mapping[str, Sequence[Target]]
    operators: Mapping[str, Sequence[Route]]
    """By entry of the operator support table, the routes on which the failure on every toolchain is a gap."""

    def describe_sources(self) -> str:
        return (
            f"derived from the documentation of TensorRT {self.tensorrt_releases[0]} to {self.tensorrt_releases[-1]} "
            f"and the converters of Torch-TensorRT {' and '.join(self.torch_tensorrt_releases)}, not measured"
        )
