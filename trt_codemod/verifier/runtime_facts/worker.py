"""The child process that runs a recipe and records the value of each expression."""

import builtins
import faulthandler
import os
import pickle
import sys
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import NoReturn

import torch

from trt_codemod.analysis.inference.abstract_value import Kind
from trt_codemod.analysis.runtime_facts import Observations, ObservedValue, Span
from trt_codemod.analysis.syntax.digest import compute_text_digest
from trt_codemod.analysis.torch_model.torch_api import DTYPES
from trt_codemod.config.options import Precision
from trt_codemod.core.errors import CodemodError, SourceError
from trt_codemod.core.source import decode_source, normalize_newlines, read_source
from trt_codemod.verifier.model.coverage import record_coverage
from trt_codemod.verifier.model.recipes import load_recipe
from trt_codemod.verifier.protocol.jobs import Job
from trt_codemod.verifier.protocol.messages import describe_exception, format_relative_path, get_exception_frames
from trt_codemod.verifier.runtime_facts.client import RecipeRun
from trt_codemod.verifier.runtime_facts.dynamic_dimensions import SizeLog
from trt_codemod.verifier.runtime_facts.instrumentation import HOOK, compile_instrumented_code

_GRACE_SECONDS = 10
_RECURSION_LIMIT = 10_000
_SCALARS: dict[type, Kind] = {type(None): "none", bool: "bool", int: "int", float: "float", str: "str"}
_CONTAINERS: dict[type, Kind] = {tuple: "tuple", list: "list", dict: "dict"}


def main(directory: str) -> NoReturn:
    job, files, record_lines = pickle.loads(Path(directory, "request").read_bytes())
    # The parent enforces the timeout, unless it was killed.
    faulthandler.dump_traceback_later(job.timeout + _GRACE_SECONDS, exit=True)
    recorder = _ValueRecorder(files)
    executed_lines: dict[str, set[int]] = {}
    result: RecipeRun | CodemodError
    try:
        with record_coverage(executed_lines) if record_lines else nullcontext():
            dynamic, precision = _run_model(job, recorder, calls_model=bool(files))
        lines = {Path(path): frozenset(line_numbers) for path, line_numbers in executed_lines.items() if path in files}
        result = RecipeRun(recorder.build_observations(), dynamic, precision, lines)
    except CodemodError as error:
        result = CodemodError(str(error))
    except (Exception, SystemExit) as error:
        location = next(
            (f"{format_relative_path(frame.path)}:{frame.line}" for frame in get_exception_frames(error)), job.recipe
        )
        result = CodemodError(f"{location}: the recipe does not run on the CPU: {describe_exception(error)}")
    Path(directory, "result").write_bytes(pickle.dumps(result))
    os._exit(0)  # The model may have started threads that never end.


def _run_model(job: Job, recorder: "_ValueRecorder", *, calls_model: bool) -> tuple[bool, Precision | None]:
    with load_recipe(job, {}) as recipe, torch.no_grad():
        model = recipe.build_model() if calls_model else None
        by_shapes = {call.get_shapes(): call for call in recipe.create_calls()}
        for call in by_shapes.values():
            if model is not None:
                recorder.sizes.start_call()
                model(*call.args, **call.kwargs)
        return len(by_shapes) > 1, recipe.get_precision()


class _ValueRecorder:
    """Patches the loader, because a text overlay would shift lines and expose the hooks to `inspect`."""

    def __init__(self, files: Mapping[str, bytes | None]) -> None:
        self._files = files
        self._observed: list[ObservedValue | None] = []
        self.sizes = SizeLog()
        self._compiled: dict[str, tuple[CodeType, str, dict[int, Span]]] = {}
        original_get_code = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            return self._get_instrumented_code(loader.path) or original_get_code(loader, fullname)

        setattr(SourceFileLoader, "get_code", get_code)  # noqa: B010
        setattr(builtins, HOOK, self._record_value)

    def _get_instrumented_code(self, filename: str) -> CodeType | None:
        path = os.path.realpath(filename)
        if path in self._files and path not in self._compiled:
            limit = sys.getrecursionlimit()
            sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
            # Python itself reports the error in such a file, or runs it without instrumentation.
            with suppress(SourceError, SyntaxError, ValueError, RecursionError):
                data, first_index = self._files[path], len(self._observed)
                text = normalize_newlines((read_source(path) if data is None else decode_source(data, path)).text)
                code, spans = compile_instrumented_code(text, filename, first_index)
                self._observed += [None] * len(spans)
                self._compiled[path] = code, compute_text_digest(text), dict(enumerate(spans, first_index))
            sys.setrecursionlimit(limit)
        return self._compiled[path][0] if path in self._compiled else None

    def _record_value[Value](self, index: int, value: Value) -> Value:
        observed, previous = _classify_value(value), self._observed[index]
        self.sizes.record_value(index, value)
        if observed != previous:
            self._observed[index] = observed if previous is None else previous.join_observation(observed)
        return value

    def build_observations(self) -> dict[Path, Observations]:
        observations = {}
        for path, (_, text_digest, spans) in self._compiled.items():
            evaluated = {
                span: observed._replace(
                    dynamic_dims=self.sizes.find_dynamic_dims(index),
                    observed_value=self.sizes.find_constant(index) if observed.kind == "int" else None,
                )
                for index, span in spans.items()
                if (observed := self._observed[index])
            }
            if evaluated:
                observations[Path(path)] = Observations(
                    text_digest, {span: observed for span, observed in evaluated.items() if observed.kind != "unknown"}
                )
        return observations


def _classify_value(value: object) -> ObservedValue:
    value_type = type(value)
    if value_type in _SCALARS:
        return ObservedValue(_SCALARS[value_type])
    if issubclass(value_type, torch.Tensor) and isinstance(value, torch.Tensor):
        # A lazy parameter has no rank yet, and raises on `dim()`.
        rank = None if torch.nn.parameter.is_lazy(value) else value.dim()
        return ObservedValue("tensor", DTYPES.get(str(value.dtype), ""), rank)
    if value_type.__module__ == "numpy" and value_type.__name__ == "ndarray":
        return ObservedValue("array")
    return ObservedValue(next((name for base, name in _CONTAINERS.items() if issubclass(value_type, base)), "unknown"))
