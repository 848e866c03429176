"""Measures the latency of a model on the GPU."""

import fcntl
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

_BUDGET_SECONDS = 0.08
_MIN_RUNS, _MAX_RUNS = 5, 30


def measure_latencies(runs: Sequence[Callable[[], object]], lock: Path) -> list[float]:
    """Return the minimum latency of each of `runs`, in milliseconds.

    `lock` serializes the measurements of concurrent jobs. Other jobs still compile and compare meanwhile, which can
    only increase a latency, so the minimum is reported.
    """
    # TorchScript optimises on its second call, and TensorRT-RTX compiles kernels on its first.
    for run in runs:
        for _ in range(3):
            _time_call(run)
    with open(lock, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        return [_measure_min_latency(run) for run in runs]


def _measure_min_latency(run: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < _MIN_RUNS or (len(times) < _MAX_RUNS and sum(times) < _BUDGET_SECONDS):
        times.append(_time_call(run))
    return min(times) * 1000


def _time_call(run: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    run()
    torch.cuda.synchronize()
    return time.perf_counter() - start
