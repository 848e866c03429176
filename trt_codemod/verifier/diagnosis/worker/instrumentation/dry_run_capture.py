"""Runs a forward pass under a route's own tracer or exporter, and stops before any graph is finished."""

import contextlib
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.model.pytree import Call, set_seed
from trt_codemod.verifier.model.state import Snapshot
from trt_codemod.verifier.protocol.jobs import Job
from trt_codemod.verifier.routes.registry import capture_model

ContextFactory = Callable[[Call], contextlib.AbstractContextManager[Any]]
"""Takes the inputs as the capture passes them, and returns the context in which the model runs."""


class _CaptureAborted(BaseException):
    """Aborts the capture. On an `Exception`, the ONNX exporter would try another capture strategy."""


class _DryRunModel(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, create_context: ContextFactory) -> None:
        super().__init__()
        self.model, self._create_context, self.training = model, create_context, False

    def forward(self, *args: Any, **kwargs: Any) -> None:
        # What the context recorded before an exception remains valid.
        with contextlib.suppress(Exception), self._create_context(Call(args, kwargs)):
            self.model(*args, **kwargs)
        raise _CaptureAborted


def dry_run_capture(job: Job, wrapper: ExportWrapper, create_context: ContextFactory) -> None:
    """Use the route's own capture, because models test whether they are being traced or exported."""
    set_seed(0)
    with Snapshot(wrapper.model), contextlib.suppress(_CaptureAborted):
        capture_model(job, copy_wrapper(wrapper, model=_DryRunModel(wrapper.model, create_context)))


def copy_wrapper(wrapper: ExportWrapper, **changes: Any) -> ExportWrapper:
    """Return a copy with its own temporary directory, for another capture in the same process."""
    return replace(wrapper, scratch_directory=Path(tempfile.mkdtemp(dir=wrapper.scratch_directory)), **changes)
