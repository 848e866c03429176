"""The fork server: imports PyTorch once, then forks children to run requests.

A forked child can use CUDA only if its parent never did. Torch-TensorRT's library counts the
GPUs as it loads, so the server imports all that it depends on and leaves the rest to the children.

Requests and replies are lines of JSON on standard input and output.
"""

import contextlib
import functools
import gc
import importlib
import importlib.metadata
import json
import os
import select
import shutil
import signal
import socket
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from trt_codemod.verifier.process.worker import HEALTHY

_MAX_TASKS = 40
"""The limit for one child, because compilers leak memory."""

_SLOW_IMPORTS = (
    "torch._dynamo",
    "torch._dynamo.backends.common",
    "torch._functorch.aot_autograd",
    "torch._inductor.constant_folding",
    "torch._inductor.decomposition",
    "torch._inductor.lowering",
    "torch._inductor.pattern_matcher",
    "torch.export._trace",
    "torch.export._unlift",
    "functorch.compile",
    "networkx",
    "psutil",
    "rich.progress",
    "trt_codemod.verifier.compilation.compile_job",
    "trt_codemod.verifier.checks.eager",
)


@dataclass
class _Child:
    pid: int
    channel: socket.socket
    """The child receives requests on this socket, and answers each with one byte."""
    request: dict[str, Any] | None = None
    """None while it is idle."""
    affinity: int = 0
    task_count: int = 0
    deadline: float = 0.0
    timed_out: bool = False
    is_terminating: bool = False


def serve_requests(directory: str, preload: Sequence[str]) -> None:
    replies = os.dup(1)
    os.dup2(2, 1)
    _import_without_cuda([*_SLOW_IMPORTS, *preload])
    os.write(replies, b"{}\n")
    children: list[_Child] = []
    partial_line = b""
    try:
        while True:
            channels = [child.channel for child in children if not child.is_terminating]
            pending = any(child.request or child.is_terminating for child in children)
            readable = select.select([sys.stdin, *channels], [], [], 0.02 if pending else None)[0]
            for child in list(children):
                _poll_child(child, child.channel in readable, children, replies)
            if sys.stdin in readable:
                if not (data := os.read(0, 65536)):
                    return
                *lines, partial_line = (partial_line + data).split(b"\n")
                for request in map(json.loads, lines):
                    _assign_request(request, children, replies)
    finally:
        for child in children:
            _kill_process_group(child.pid)
        # The pool cannot remove its directory if it was killed.
        shutil.rmtree(directory, ignore_errors=True)


def _import_without_cuda(names: Sequence[str]) -> None:
    import torch

    def reject_cuda_init() -> NoReturn:
        raise RuntimeError("the fork server must not initialise CUDA")

    # Torch-TensorRT scans every installed distribution at import; once is enough.
    importlib.metadata.packages_distributions = functools.cache(importlib.metadata.packages_distributions)
    with contextlib.suppress(Exception):
        importlib.metadata.packages_distributions()
    initialise, torch.cuda._lazy_init = torch.cuda._lazy_init, reject_cuda_init
    for name in names:
        # A child that needs the module imports it again, and reports the failure.
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    torch.cuda._lazy_init = initialise
    # Otherwise each child's first collection copies every page.
    gc.freeze()


def _assign_request(request: dict[str, Any], children: list[_Child], replies: int) -> None:
    idle = [child for child in children if child.request is None and not child.is_terminating]
    if idle and request["reuse"]:
        child = min(idle, key=lambda child: child.affinity != request["affinity"])
    else:
        if idle:  # Replace an idle child, so that there are never more children than slots.
            _terminate_child(idle[0])
        server_socket, worker_socket = socket.socketpair()
        if (pid := os.fork()) == 0:
            for channel in (server_socket, *(child.channel for child in children)):
                channel.close()
            os.close(replies)
            _start_worker(worker_socket, request["command"])
        worker_socket.close()
        children.append(child := _Child(pid, server_socket))
    child.request, child.affinity, child.task_count = request, request["affinity"], child.task_count + 1
    child.deadline = time.monotonic() + request["timeout"]
    with contextlib.suppress(OSError):  # If it has died, that is reported as a crash.
        child.channel.sendall(json.dumps(request["directory"]).encode() + b"\n")


def _start_worker(channel: socket.socket, command: list[str] | None) -> NoReturn:
    try:
        # A new process group, so that its subprocesses are killed with it.
        os.setsid()
        os.dup2(channel.fileno(), 0)
        channel.close()
        if command:
            os.execv(command[0], command)
        from trt_codemod.verifier.process.worker import run_worker

        run_worker()
    finally:
        os._exit(1)


def _poll_child(child: _Child, readable: bool, children: list[_Child], replies: int) -> None:
    def send_reply(code: int) -> None:
        if child.request is not None:
            message = {
                "directory": child.request["directory"],
                "code": code,
                "timed_out": child.timed_out,
                "is_reused": child.task_count > 1,
            }
            os.write(replies, json.dumps(message).encode() + b"\n")
            child.request = None

    if readable:
        response = b""
        with contextlib.suppress(OSError):
            response = child.channel.recv(1)
        is_reusable = response == HEALTHY and child.request and child.request["reuse"] and child.task_count < _MAX_TASKS
        if response:
            send_reply(0)
        # A child that does not answer is already exiting, and its exit status gives the cause.
        child.is_terminating = not is_reusable
        if response and not is_reusable:
            _terminate_child(child)
    if os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        _kill_process_group(child.pid)
        send_reply(os.waitstatus_to_exitcode(os.waitpid(child.pid, 0)[1]))
        child.channel.close()
        children.remove(child)
    elif child.request is not None and time.monotonic() > child.deadline:
        child.timed_out = True
        _terminate_child(child)


def _terminate_child(child: _Child) -> None:
    """Use a signal, because the teardown of CUDA and TensorRT is slow and can crash."""
    child.is_terminating = True
    _kill_process_group(child.pid)


def _kill_process_group(pid: int) -> None:
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
