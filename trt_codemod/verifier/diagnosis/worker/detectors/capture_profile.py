"""Finds the slowest line of a capture, by sampling its stack from another thread."""

import contextlib
import re
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator

from trt_codemod.verifier.diagnosis.records import Blocker, CaptureProfile
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import CallStack
from trt_codemod.verifier.protocol.jobs import Location
from trt_codemod.verifier.protocol.messages import is_model_code, resolve_path

_INTERVAL = 0.05
_SYMBOLIC_SHAPE_FILES = re.compile(r"/sympy/|/symbolic_shapes\.py|/sym_node\.py")


class _StackSampler:
    def __init__(self) -> None:
        self._thread, self._start = threading.get_ident(), time.monotonic()
        self._sample_count = 0
        self._line_counts: Counter[Location] = Counter()
        self._symbolic_counts: Counter[Location] = Counter()
        self._stacks: dict[Location, CallStack] = {}

    def take_sample(self) -> None:
        frames = traceback.walk_stack(sys._current_frames()[self._thread])
        positions = [(frame.f_code.co_filename, line) for frame, line in frames if line]
        self._sample_count += 1
        if stack := tuple(Location(resolve_path(file), line) for file, line in positions if is_model_code(file)):
            self._line_counts[stack[0]] += 1
            self._symbolic_counts[stack[0]] += any(map(_SYMBOLIC_SHAPE_FILES.search, (file for file, _ in positions)))
            self._stacks[stack[0]] = stack

    def build_profile(self) -> CaptureProfile:
        seconds = time.monotonic() - self._start
        for location, count in self._line_counts.most_common(1):
            suffix = ", mostly to reason about sizes that vary" * (2 * self._symbolic_counts[location] > count)
            message = (
                f"this is the slowest line: it takes {count / self._sample_count:.0%} of {seconds:.0f} s of the capture"
            )
            return CaptureProfile(seconds, Blocker("timeout", self._stacks[location], message=message + suffix))
        return CaptureProfile(seconds)


@contextlib.contextmanager
def sample_stacks(post: Callable[[CaptureProfile], None]) -> Iterator[Callable[[], CaptureProfile]]:
    """Pass the profile to `post` after each sample, since the process may be killed inside the block."""
    sampler, done = _StackSampler(), threading.Event()

    def run_sampler() -> None:
        while not done.wait(_INTERVAL):
            sampler.take_sample()
            post(sampler.build_profile())

    thread = threading.Thread(target=run_sampler, daemon=True)
    thread.start()
    try:
        yield sampler.build_profile
    finally:
        done.set()
        thread.join()
