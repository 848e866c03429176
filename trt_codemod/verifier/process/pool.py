"""Runs tasks in a bounded number of worker processes, each with a timeout."""

import contextlib
import importlib.metadata
import importlib.util
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from trt_codemod.core.cpu_count import get_cpu_count
from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.protocol.environment import OLDEST_TORCH, check_minimum_version

_INSTALL_EXTRA = 'in a clone of trt-codemod, run `{}pip install ".[tensorrt]"`, or `".[rtx]"` for TensorRT-RTX'
INSTALL_HINT = (
    _INSTALL_EXTRA.format("")
    if sys.version_info < (3, 15)
    else f"TensorRT needs Python 3.14, and this is 3.{sys.version_info.minor}: "
    + _INSTALL_EXTRA.format("uv venv --python 3.14 && uv ")
)


@dataclass(frozen=True)
class Reply:
    value: Any
    """The task's return value, or the last value that it posted."""
    status: Literal["finished", "crash", "timeout"]
    reason: str
    output: str
    seconds: float
    is_reused: bool = False
    """The worker had run other tasks before."""


class Pool:
    """`run_task` is thread-safe."""

    def __init__(self, workers: int, *, hide_gpu: bool = False, preload: Sequence[str] = ()) -> None:
        if sys.platform != "linux":
            raise CodemodError("verifying needs Linux; on Windows, run it under WSL")
        if importlib.util.find_spec("torch") is None:
            raise CodemodError(f"verifying needs PyTorch and TensorRT; {INSTALL_HINT}")
        # A build from source may have no metadata.
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            if reason := check_minimum_version("PyTorch", importlib.metadata.version("torch"), OLDEST_TORCH):
                raise CodemodError(reason)
        self.directory = Path(tempfile.mkdtemp(prefix="trt-codemod-"))
        self.spawns_interpreter = False
        """Start a new interpreter for each task, where a forked child cannot use CUDA."""
        thread_setting = os.environ.get("OMP_NUM_THREADS", "")
        self._threads = max(1, int(thread_setting) if thread_setting.isdecimal() else get_cpu_count() // workers)
        self._slots = threading.Semaphore(workers)
        self._lock = threading.Lock()
        self._pending: dict[str, Future[dict[str, Any]]] = {}
        self._stop_reason = ""
        self._ready = threading.Event()
        # With this check, asking whether there is a GPU does not initialise CUDA.
        environment = os.environ | {"PYTORCH_NVML_BASED_CUDA_CHECK": "1", "PYTHONUNBUFFERED": "1"}
        environment.setdefault("OMP_NUM_THREADS", str(self._threads))
        if hide_gpu:
            environment["CUDA_VISIBLE_DEVICES"] = ""
        with open(self.directory / "log", "wb") as log:
            self._server = subprocess.Popen(
                build_child_command("process.fork_server", "serve_requests", str(self.directory), list(preload)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.directory,
                env=environment,
                start_new_session=True,
            )
        self._listener = threading.Thread(target=self._read_replies, daemon=True)
        self._listener.start()

    def run_task(self, task: str, *arguments: object, timeout: float, reuse: bool = False, affinity: int = 0) -> Reply:
        """Run `task`, a `module.function` of this package, in a worker. Its CodemodError is re-raised here.

        With `reuse`, the worker may have run other such tasks. One with the same `affinity` is preferred.
        """
        self._ready.wait()
        with self._slots:
            start = time.monotonic()
            directory, future = self._send_request(
                task, arguments, {"timeout": timeout, "reuse": reuse, "affinity": affinity}
            )
            exit_info = future.result()
        result = directory / "result"
        value = pickle.loads(result.read_bytes()) if result.exists() else None
        finished, output = (directory / "finished").exists(), read_file_tail(directory / "log")
        shutil.rmtree(directory, ignore_errors=True)
        seconds = time.monotonic() - start
        if isinstance(value, CodemodError):
            raise value
        if finished:
            return Reply(value, "finished", "", output, seconds, exit_info["is_reused"])
        if exit_info["timed_out"]:
            return Reply(value, "timeout", f"no result after {timeout:g} s", output, seconds, exit_info["is_reused"])
        return Reply(value, "crash", describe_exit(exit_info["code"], output), output, seconds, exit_info["is_reused"])

    def close(self) -> None:
        """Terminate the server and all running tasks."""
        with self._lock:
            self._stop_reason = self._stop_reason or "the verifier was stopped"
            if self._server.stdin:
                with contextlib.suppress(OSError):
                    self._server.stdin.close()
        if not self._ready.is_set():
            self._server.kill()
        self._listener.join()
        self._server.wait()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _send_request(
        self, task: str, arguments: tuple[object, ...], options: dict[str, Any]
    ) -> tuple[Path, Future[dict[str, Any]]]:
        with self._lock:
            if self._stop_reason or self._server.stdin is None:
                raise CodemodError(self._stop_reason)
            directory = tempfile.mkdtemp(dir=self.directory)
            Path(directory, "request").write_bytes(pickle.dumps((task, arguments, os.getcwd(), self._threads)))
            future = self._pending[directory] = Future()
            command = build_child_command("process.worker", "run_worker") if self.spawns_interpreter else None
            request = json.dumps(options | {"directory": directory, "command": command})
            # If the server has died, the listener fails the future.
            with contextlib.suppress(BrokenPipeError):
                self._server.stdin.write(request.encode() + b"\n")
                self._server.stdin.flush()
        return Path(directory), future

    def _read_replies(self) -> None:
        assert self._server.stdout is not None
        with self._server.stdout as lines:
            for reply in map(json.loads, lines):
                self._ready.set()
                if reply:
                    self._pending.pop(reply["directory"]).set_result(reply)
        with self._lock:
            self._stop_reason = (
                self._stop_reason or f"cannot run PyTorch: {_get_last_line(read_file_tail(self.directory / 'log'))}"
            )
            for future in self._pending.values():
                future.set_exception(CodemodError(self._stop_reason))
        self._ready.set()


def build_child_command(module: str, function: str, *arguments: object) -> list[str]:
    """Return a command with this process's `sys.path`, less the current directory, whose files could shadow modules."""
    path = [os.path.abspath(entry) if os.path.exists(entry) else entry for entry in sys.path if entry]
    call = f"from trt_codemod.verifier.{module} import {function}; {function}(*{arguments!r})"
    return [sys.executable, "-c", f"import sys; sys.path[:] = {path!r}; {call}"]


def read_file_tail(path: Path, size: int = 20_000) -> str:
    try:
        with open(path, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - size))
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def _get_last_line(text: str) -> str:
    return (text.strip().splitlines() or ["it printed nothing"])[-1][:300]


def describe_exit(code: int, output: str) -> str:
    if code == -signal.SIGKILL:
        return "killed, perhaps for lack of memory"
    if code < 0:
        return (signal.strsignal(-code) or f"signal {-code}").lower()
    return f"the process ended with status {code}" + (f": {_get_last_line(output)}" if output.strip() else "")
