"""The routes from PyTorch to TensorRT. A user selects targets; the `onnx` target has a route for each exporter."""

from collections.abc import Iterable
from typing import Literal

Target = Literal["script", "trace", "dynamo", "onnx"]
Route = Literal["script", "trace", "dynamo", "onnx", "onnx-dynamo"]

ROUTE_TARGETS: dict[Route, Target] = {
    "script": "script",
    "trace": "trace",
    "dynamo": "dynamo",
    "onnx": "onnx",
    "onnx-dynamo": "onnx",
}
ROUTES: tuple[Route, ...] = tuple(ROUTE_TARGETS)
TARGETS: tuple[Target, ...] = tuple(dict.fromkeys(ROUTE_TARGETS.values()))
EXPORT_TARGETS: tuple[Target, ...] = ("dynamo", "onnx")
"""The targets that are not deprecated."""


def get_target_routes(targets: Iterable[Target]) -> list[Route]:
    selected = set(targets)
    return [route for route, target in ROUTE_TARGETS.items() if target in selected]
