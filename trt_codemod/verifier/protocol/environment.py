"""The installed toolchain, and the routes that it supports."""

import re
from dataclasses import dataclass, field

from trt_codemod.config.options import Precision
from trt_codemod.core.routes import ROUTE_TARGETS, Route

OLDEST_TORCH = (2, 5)
"""Torch-TensorRT has the same version numbers, and the same limit."""
OLDEST_TENSORRT = (10, 0)
_TORCH_WITHOUT_TORCHSCRIPT = (2, 16)
TORCHSCRIPT_ROUTES: tuple[Route, ...] = ("script", "trace")


def parse_release(version: str) -> tuple[int, ...]:
    """Return (major, minor). NVIDIA's builds, such as `2.5.0a0+872d972e41.nv24.08`, count as their release."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def check_minimum_version(name: str, version: str, oldest: tuple[int, int]) -> str:
    """Return an error message if `version` is older than `oldest`, and otherwise an empty string."""
    minimum = f"{oldest[0]}.{oldest[1]}"
    return f"{name} {version} is too old; verifying needs {minimum} or later" if parse_release(version) < oldest else ""


def is_weakly_typed(tensorrt: str, rtx: bool) -> bool:
    """Return whether the builder selects layer precisions. TensorRT-RTX and TensorRT 11 use those of the model."""
    return not rtx and parse_release(tensorrt) < (11,)


@dataclass
class Environment:
    python: str
    torch: str
    torch_tensorrt: str | None = None
    tensorrt: str | None = None
    rtx: bool = False
    gpu: str | None = None
    problem: str = ""
    """Why an installed part of the toolchain cannot be used."""
    forked: bool = True
    absent: list[Route] = field(default_factory=list)
    """Routes whose frontend this Torch-TensorRT was built without."""

    def can_compile(self, route: Route) -> bool:
        installed = self.tensorrt if ROUTE_TARGETS[route] == "onnx" else self.torch_tensorrt
        return installed is not None and not self.explain_unavailable_route(route)

    def can_run(self, route: Route) -> bool:
        return self.gpu is not None and self.can_compile(route)

    def explain_unavailable_route(self, route: Route, precision: Precision = "fp32") -> str:
        """Return why the installed compilers do not support `route` in `precision`, or an empty string."""
        if route in TORCHSCRIPT_ROUTES and parse_release(self.torch) >= _TORCH_WITHOUT_TORCHSCRIPT:
            return f"torch {self.torch} has no torch.jit.script or torch.jit.trace"
        if route in self.absent:
            return f"this build of Torch-TensorRT {self.torch_tensorrt} has no TorchScript frontend"
        through_torch_tensorrt = ROUTE_TARGETS[route] != "onnx" and self.torch_tensorrt
        if through_torch_tensorrt and (
            reason := check_minimum_version("Torch-TensorRT", through_torch_tensorrt, OLDEST_TORCH)
        ):
            return reason
        if through_torch_tensorrt and route != "dynamo" and precision == "bf16":
            return "Torch-TensorRT's TorchScript frontend has no bfloat16"
        if self.tensorrt is None:
            return ""
        if not self.rtx and (reason := check_minimum_version("TensorRT", self.tensorrt, OLDEST_TENSORRT)):
            return reason
        if precision == "mixed" and not is_weakly_typed(self.tensorrt, self.rtx):
            needs_autocast = "this TensorRT takes each layer's precision from the model"
            if route == "script":
                return f"{needs_autocast}, and scripting does not record autocast"
            if route in ("dynamo", "onnx-dynamo") and parse_release(self.torch) < (2, 6):
                return f"{needs_autocast}, and torch.export drops autocast in torch {self.torch}"
        return ""

    def describe_toolchain(self) -> str:
        parts = [
            f"torch {self.torch}",
            f"Torch-TensorRT {self.torch_tensorrt}" if self.torch_tensorrt else "no Torch-TensorRT",
            f"TensorRT{'-RTX' * self.rtx} {self.tensorrt}" if self.tensorrt else "no TensorRT",
            self.gpu or "no GPU",
        ]
        return ", ".join(parts)
