"""The class of each route, and the validation of the user's settings for all routes."""

import difflib
import importlib
from collections.abc import Sequence

from trt_codemod.core.errors import CodemodError
from trt_codemod.core.routes import ROUTES, Route
from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.process.worker import TaskContext
from trt_codemod.verifier.protocol.environment import Environment
from trt_codemod.verifier.protocol.jobs import Job
from trt_codemod.verifier.routes.dynamo import DynamoRoute
from trt_codemod.verifier.routes.interface import Compiler
from trt_codemod.verifier.routes.onnx import OnnxDynamoRoute, OnnxRoute
from trt_codemod.verifier.routes.torchscript import ScriptRoute, TraceRoute

COMPILERS: dict[Route, type[Compiler]] = {
    "script": ScriptRoute,
    "trace": TraceRoute,
    "dynamo": DynamoRoute,
    "onnx": OnnxRoute,
    "onnx-dynamo": OnnxDynamoRoute,
}

_OLDEST_OPSET = 7


def capture_model(job: Job, wrapper: ExportWrapper) -> Compiler:
    return COMPILERS[job.route](job, wrapper)


def check_settings(context: TaskContext, job: Job, routes: Sequence[Route], environment: Environment) -> list[str]:
    """Return warnings for keys without effect. Raises CodemodError for an unknown key or an invalid value."""
    known = {route: COMPILERS[route].get_known_settings() for route in ROUTES if environment.can_compile(route)}
    unchecked = [route for route in routes if route not in known and not environment.explain_unavailable_route(route)]
    warnings = []
    for key, value in job.settings:
        accepting_routes = [route for route, settings in known.items() if key in settings]
        if not accepting_routes and not unchecked:
            suggestions = difflib.get_close_matches(key.lower(), set[str]().union(*known.values()), 1)
            hint = f"; did you mean {suggestions[0]!r}?" if suggestions else ""
            raise CodemodError(f"unknown setting {key!r}: neither Torch-TensorRT nor TensorRT's builder has it{hint}")
        if set(accepting_routes).isdisjoint(routes):
            warnings.append(f"the setting {key} has no effect on {', '.join(routes)}")
        for route in (route for route in accepting_routes if route in routes):
            try:
                known[route][key].convert(value)
            except ValueError as expected:
                raise CodemodError(f"the setting {key} takes {expected} on {route}, not {value!r}") from None
    if job.opset is not None and any(issubclass(COMPILERS[route], OnnxRoute) for route in routes):
        _check_opset(job.opset)
    return warnings


def _check_opset(opset: int) -> None:
    try:
        newest = importlib.import_module("onnx.defs").onnx_opset_version()
    except ImportError:  # Each ONNX route reports that.
        return
    if not _OLDEST_OPSET <= opset <= newest:
        raise CodemodError(f"there is no opset {opset} to export; choose from {_OLDEST_OPSET} to {newest}")
