"""Persistent child processes that measure cases. One is replaced only after a crash or a timeout."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import torch

from census.cases import Case
from census.results import CaseKey, CaseResult, ResultLog

CPU_SECONDS = 90
"""For one model. A wall-clock timeout would confuse a busy machine with a compiler that hangs."""

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["census.routes", "torch._dynamo", "onnxscript"])


class CaseRunner:
    """Uses a separate child process for each calling thread."""

    def __init__(self, log: ResultLog, device: str) -> None:
        self.log, self._device, self._thread_state = log, device, threading.local()

    def measure_cases(self, named_cases: Sequence[tuple[str, Case]], route: str, sizes: str) -> None:
        """Record a result for each case that has none. The cases share a model unless that model fails."""
        keyed = {CaseKey(name, case.format_arguments(), route, sizes): case for name, case in named_cases}
        pending = {key: case for key, case in keyed.items() if key not in self.log}
        if not pending:
            return
        result = self._measure_cases_in_child(list(pending.values()), route, sizes)
        if isinstance(result, CaseResult) and len(pending) > 1:
            remaining = [(key.operator, case) for key, case in pending.items()]
            self.measure_cases(remaining[: len(remaining) // 2], route, sizes)
            self.measure_cases(remaining[len(remaining) // 2 :], route, sizes)
        else:
            for key, case_result in zip(pending, [result] if isinstance(result, CaseResult) else result, strict=True):
                self.log.record_result(key, case_result)

    def check_installation(self) -> None:
        """Every route supports `relu`. If it fails, the installation is broken, and every result would be invalid."""
        for route in ("dynamo", "onnx", "onnx-dynamo"):
            result = self._measure_cases_in_child([Case("torch.relu", (torch.randn(2, 3),))], route, "fixed")
            if result != [CaseResult("ok")]:
                raise SystemExit(f"The {route} route does not work here, even for relu: {result}")

    def _measure_cases_in_child(self, cases: Sequence[Case], route: str, sizes: str) -> list[CaseResult] | CaseResult:
        for _ in range(2):  # A crash is attributed to the case only if it occurs in a fresh process.
            if fresh := not hasattr(self._thread_state, "child"):
                self._thread_state.child = ProcessPoolExecutor(1, _CONTEXT, _suppress_output)
            try:
                future = self._thread_state.child.submit(
                    _measure_pickled_cases, pickle.dumps(cases), route, sizes, self._device
                )
                result: list[CaseResult] | CaseResult = future.result()
                return result
            except BrokenProcessPool:
                del self._thread_state.child
                if fresh:
                    break
        return CaseResult("crash", "the compiler ends the process or hangs")


def _suppress_output() -> None:
    warnings.simplefilter("ignore")
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _measure_pickled_cases(cases: bytes, route: str, sizes: str, device: str) -> list[CaseResult] | CaseResult:
    from census import routes

    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    return routes.measure_cases(pickle.loads(cases), route, sizes, device)
