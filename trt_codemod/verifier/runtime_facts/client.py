"""Runs a recipe in a child process, for the facts that its source does not show. Nothing here imports torch.

The verifier's pool is not used: its imports suit many compiles, and would triple the time of this single run.
"""

import importlib.util
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from trt_codemod.analysis.runtime_facts import Observations
from trt_codemod.config.options import Precision
from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.process.pool import build_child_command, describe_exit, read_file_tail
from trt_codemod.verifier.protocol.jobs import Job
from trt_codemod.verifier.protocol.recipe_names import find_recipe_file

_ENVIRONMENT = {"CUDA_VISIBLE_DEVICES": "", "PYTORCH_JIT": "0", "TORCHDYNAMO_DISABLE": "1"}
"""Scripted and compiled functions run as plain Python, so that they can be observed."""


class RecipeRun(NamedTuple):
    observations: dict[Path, Observations]
    """For each requested file whose functions ran."""
    dynamic: bool
    """Whether the sizes of the recipe's inputs vary."""
    precision: Precision | None
    """The recipe's `PRECISION`."""
    lines: dict[Path, frozenset[int]]
    """The executed lines of each requested file, including imports and constructors. Empty unless requested."""


def run_recipe(job: Job, files: Mapping[Path, bytes | None], *, lines: bool = False) -> RecipeRun:
    """A bytes value in `files` replaces the file's content. If `files` is empty, the model is not built.

    Raises CodemodError if the recipe fails or times out.
    """
    find_recipe_file(job.recipe)
    if importlib.util.find_spec("torch") is None:
        raise CodemodError("running a recipe needs PyTorch; install trt-codemod in the model's environment")
    real_paths = {path: os.path.realpath(path) for path in files}
    with tempfile.TemporaryDirectory(prefix="trt-codemod-", ignore_cleanup_errors=True) as name:
        directory = Path(name)
        contents = {real_paths[path]: data for path, data in files.items()}
        (directory / "request").write_bytes(pickle.dumps((job, contents, lines)))
        exit_code = _run_child(job, directory)
        if exit_code or not (directory / "result").exists():
            reason = describe_exit(exit_code, read_file_tail(directory / "log"))
            raise CodemodError(f"{job.recipe}: the recipe did not finish: {reason}")
        result: RecipeRun | CodemodError = pickle.loads((directory / "result").read_bytes())
    if isinstance(result, CodemodError):
        raise result
    observed, executed = result.observations, result.lines
    return result._replace(
        observations={path: observed[Path(real_paths[path])] for path in files if Path(real_paths[path]) in observed},
        lines={path: executed[Path(real_paths[path])] for path in files if Path(real_paths[path]) in executed},
    )


def _run_child(job: Job, directory: Path) -> int:
    # The model's output must not appear in a patch or in JSON.
    with open(directory / "log", "wb") as log:
        child = subprocess.Popen(
            build_child_command("runtime_facts.worker", "main", str(directory)),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | _ENVIRONMENT,
            start_new_session=True,
        )
    try:
        return child.wait(job.timeout)
    except subprocess.TimeoutExpired:
        raise CodemodError(f"{job.recipe}: the recipe did not finish within {job.timeout:g} s") from None
    finally:
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)  # including its subprocesses
        child.kill()
        child.wait()
