"""Records which lines of model code run."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from trt_codemod.verifier.protocol.jobs import Location
from trt_codemod.verifier.protocol.messages import is_model_code, resolve_path

Tracer = Callable[[FrameType, str, Any], Any]


@contextlib.contextmanager
def install_tracer(tracer: Tracer) -> Iterator[None]:
    previous = sys.gettrace()
    sys.settrace(tracer)
    try:
        yield
    finally:
        sys.settrace(previous)


def record_coverage(executed_lines: dict[str, set[int]]) -> contextlib.AbstractContextManager[None]:
    """Add executed lines to `executed_lines`, by real path. PyTorch's frames are not traced, to limit overhead."""

    def trace_line(frame: FrameType, event: str, _: Any) -> Tracer:
        if event == "line":
            executed_lines.setdefault(resolve_path(frame.f_code.co_filename), set()).add(frame.f_lineno)
        return trace_line

    return install_tracer(lambda frame, _event, _: trace_line if is_model_code(frame.f_code.co_filename) else None)


def get_model_frames(frame: FrameType | None) -> list[Location]:
    """Return the model's frames in the call stack of `frame`, innermost first."""
    frames = []
    while frame is not None:
        if is_model_code(frame.f_code.co_filename):
            frames.append(Location(resolve_path(frame.f_code.co_filename), frame.f_lineno))
        frame = frame.f_back
    return frames


class OperatorLog(TorchDispatchMode):
    """Records each operator that runs, with the model code on the stack."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.stacks: dict[str, list[list[Location]]] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = f"aten::{func.overloadpacket.__name__.rstrip('_')}"
        self.stacks.setdefault(name, []).append(get_model_frames(sys._getframe()))
        return func(*args, **(kwargs or {}))

    def pop_location(self, name: str, within: Location) -> Location:
        """Return the next line that ran the operator `name` under the frame `within`, or else `within` itself."""
        stacks = self.stacks.get(name, [])
        index = next((index for index, stack in enumerate(stacks) if within in stack), None)
        return within if index is None else stacks.pop(index)[0]


def record_callers(locations: set[Location], run: Callable[[], object]) -> dict[Location, list[Location]]:
    """Return, for each of `locations`, the model's call stack when it is first executed.

    A TorchScript node names one line only, often inside PyTorch or a helper.
    """
    paths = {location.path for location in locations}
    callers: dict[Location, list[Location]] = {}

    def trace_line(frame: FrameType, _event: str, _: Any) -> Tracer:
        location = Location(resolve_path(frame.f_code.co_filename), frame.f_lineno)
        if location in locations and location not in callers:
            callers[location] = get_model_frames(frame)
        return trace_line

    if locations:
        with install_tracer(
            lambda frame, _event, _: trace_line if resolve_path(frame.f_code.co_filename) in paths else None
        ):
            run()
    return callers
