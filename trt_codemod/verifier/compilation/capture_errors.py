"""Distinguishes a model that PyTorch cannot capture from a capture that failed for another reason."""

import contextlib
import os
import traceback

import torch

from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.protocol.jobs import Job, OutcomeCause
from trt_codemod.verifier.protocol.messages import (
    VERIFIER_DIRECTORY,
    get_exception_frames,
    resolve_path,
    walk_exception_chain,
)


def classify_capture_error(error: BaseException, job: Job, wrapper: ExportWrapper) -> OutcomeCause:
    """Return the cause of `error`. Only `uncapturable` allows a route to be skipped."""
    if any(_is_system_error(cause) or _is_verifier_error(cause) for cause in walk_exception_chain(error)):
        return "environment"
    if job.route == "script":
        # If the model itself scripts, the failure is in the adapter for its keywords and constants.
        with contextlib.suppress(Exception):
            torch.jit.script(wrapper.model)
            return ""
    return "uncapturable"


def _is_system_error(error: BaseException) -> bool:
    # TorchScript raises an OSError without an errno for a function whose source it cannot read.
    is_system_call = isinstance(error, OSError) and error.errno is not None
    return is_system_call or isinstance(error, (ImportError, MemoryError, torch.cuda.OutOfMemoryError))


def _is_verifier_error(error: BaseException) -> bool:
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    raised_here = bool(files) and (
        files[-1].startswith("<generated") or resolve_path(files[-1]).startswith(VERIFIER_DIRECTORY + os.sep)
    )
    return raised_here and not get_exception_frames(error)
