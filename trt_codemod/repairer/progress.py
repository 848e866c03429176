"""Measures the progress of a compile, so that two outcomes can be compared."""

import math
import re

from trt_codemod.verifier.protocol.jobs import Outcome
from trt_codemod.verifier.sources.versions import Versions

_STAGE_ORDER = {"load": 0, "capture": 1, "check": 2, "compile": 2, "run": 3}
_LATENCY_TOLERANCE = 1.2
"""Latencies within this factor count as equal."""
_VOLATILE_TEXT = re.compile(r"\d+(\.\d+)?(e[+-]?\d+)?|\b0x\w+|/\S+")


def get_stage_index(outcome: Outcome) -> int:
    """A wrong result ranks after the errors of its stage.

    A frozen value ranks last: it is found once the calls agree.
    """
    if not outcome.failed:
        return 3 * len(_STAGE_ORDER)
    return 3 * _STAGE_ORDER[outcome.step] + (outcome.status in ("wrong", "no-engine")) + (outcome.cause == "frozen")


def get_failure_signature(outcome: Outcome, versions: Versions) -> object:
    """Return a value that is equal for two occurrences of the same failure, regardless of unrelated edits."""
    frames = [
        versions.map_location_to_disk(frame, rewritten=True)
        for frame in outcome.frames
        if not versions.is_in_helper(frame)
    ]
    return (
        outcome.status,
        outcome.step,
        outcome.input_set,
        _VOLATILE_TEXT.sub("#", outcome.message)[:200],
        tuple(frames),
    )


def has_smaller_error(outcome: Outcome, previous: Outcome) -> bool:
    return outcome.error is not None and previous.error is not None and outcome.error < previous.error / 2


def count_partitions(outcome: Outcome) -> int:
    """Return 0 for a single engine that contains the whole model."""
    return len(outcome.left) + max(outcome.engines - 1, 0)


def get_latency_rank(outcome: Outcome, fastest: float) -> int:
    return int(math.log(outcome.latency_ms / fastest, _LATENCY_TOLERANCE)) if outcome.latency_ms else 0
