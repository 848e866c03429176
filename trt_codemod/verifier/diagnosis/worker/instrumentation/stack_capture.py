"""Reads the Python stack of the model while it runs or is captured."""

import contextlib
import functools
import sys
import traceback
from types import FrameType
from typing import Any
from unittest import mock

import torch

from trt_codemod.verifier.protocol.jobs import Location
from trt_codemod.verifier.protocol.messages import is_model_code, resolve_path

CallStack = tuple[Location, ...]
"""Model code, innermost first."""

CallSite = tuple[tuple[str, int, object], ...]
"""The file, the line and the position within the line, for each frame of a stack."""


def get_call_site() -> CallSite:
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if is_model_code(frame.f_code.co_filename):
            frames.append((frame.f_code.co_filename, frame.f_lineno, _get_instruction_position(frame)))
        frame = frame.f_back
    return tuple(frames)


def _get_instruction_position(frame: FrameType) -> object:
    # CPython calls from another bytecode offset once the function is specialized. The columns stay the same.
    return _list_positions(frame.f_code)[frame.f_lasti // 2]


@functools.cache
def _list_positions(code: Any) -> list[object]:
    return list(code.co_positions())


def resolve_call_stack(call_site: CallSite) -> CallStack:
    return tuple(Location(resolve_path(filename), line) for filename, line, _ in call_site)


def get_operator_name(function: Any) -> str:
    """Return a name such as `aten::atan2`, or `torch.nn.functional.interpolate` for a composite function."""
    name = getattr(getattr(function, "overloadpacket", function), "__name__", "")
    if not name.startswith("__") and hasattr(torch.ops.aten, name):
        return f"aten::{name}"
    return torch.overrides.resolve_name(function) or name


def record_full_stacks() -> contextlib.AbstractContextManager[object]:
    """Make `torch.export` record all model frames in a node's stack. By default it keeps only `forward` methods."""
    tracer = torch.fx.proxy.TracerBase
    original = getattr(tracer, "_filter_traceback_frames", None)
    if original is None:  # Older releases filter elsewhere. Their nodes then name the line that calls a helper.
        return contextlib.nullcontext()

    def keep_model_code(self: Any, frames: traceback.StackSummary) -> traceback.StackSummary:
        default_frames = {id(frame) for frame in original(self, frames)}
        retained = [
            frame
            for frame in frames
            if id(frame) in default_frames or (default_frames and is_model_code(frame.filename))
        ]
        return traceback.StackSummary.from_list(retained)

    return mock.patch.object(tracer, "_filter_traceback_frames", keep_model_code)
