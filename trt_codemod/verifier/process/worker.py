"""The worker process: runs tasks, and writes each result to the task's directory."""

import faulthandler
import gc
import importlib
import json
import os
import pickle
import resource
import sys
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from trt_codemod.core.errors import CodemodError
from trt_codemod.files.atomic_write import write_file_atomically

HEALTHY = b"+"
"""The reply of a worker that can run another task."""


@dataclass(frozen=True)
class TaskContext:
    directory: Path
    """Private to this task. Its parent is shared by the whole pool."""

    def post_result(self, value: object) -> None:
        """The last value posted is the result, even if the process is killed."""
        write_file_atomically(self.directory / "result", pickle.dumps(value))

    def read_output(self) -> str:
        """Return the task's output so far, including that of native libraries."""
        sys.stdout.flush()
        sys.stderr.flush()
        return (self.directory / "log").read_text(errors="replace")


def run_worker() -> NoReturn:
    """Run tasks. Standard input is a socket, which delivers each task's directory and receives the reply."""
    try:
        requests = os.fdopen(os.dup(0), "rb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        # Compilers crash often, and a core file of this process takes gigabytes.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for line in requests:
            _run_task(TaskContext(Path(json.loads(line))))
            os.write(requests.fileno(), HEALTHY if _reset_worker() else b"-")
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _run_task(context: TaskContext) -> None:
    with open(context.directory / "log", "ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    faulthandler.enable()
    warnings.simplefilter("ignore")
    task, arguments, directory, threads = pickle.loads((context.directory / "request").read_bytes())
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    module, function = task.rsplit(".", 1)
    run = getattr(importlib.import_module(f"trt_codemod.verifier.{module}"), function)
    os.chdir(directory)
    try:
        context.post_result(run(context, *arguments))
    except CodemodError as error:
        context.post_result(CodemodError(str(error)))
    (context.directory / "finished").touch()


def _reset_worker() -> bool:
    """Empty the CUDA cache. Return False if a CUDA error, tracing state or default dtype makes the worker unusable."""
    import torch

    if torch.cuda.is_initialized():
        gc.collect()
        try:
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
        except RuntimeError:
            return False
    return not torch._C._is_tracing() and torch.get_default_dtype() == torch.float32
