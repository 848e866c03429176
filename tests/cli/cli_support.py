"""Inputs and runners that the command-line tests share."""

import signal
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from trt_codemod.cli.main import main

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "trt_codemod"]


def restore_default_signals():
    """For a child process. A test run in the background ignores these signals, and its children inherit that."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


# int-remainder on line 10 and slice-write on line 12, both with a safe fix.
MODEL = '''\
"""A model."""

from __future__ import annotations

from torch import nn


class Model(nn.Module):
    def forward(self, x):
        n = x.size(1) % 4
        y = x.clone()
        y[:, :2] = 0
        return y * n
'''
# The caller sees the write on line 15, so it has no safe fix.
WITH_UNFIXABLE = MODEL.replace(
    "        return", "        y = y * 2\n        n = n + 1\n        x[:, :2] = 0\n        return"
)
CLEAN = "import torch\n\n\nclass Model(torch.nn.Module):\n    def forward(self, x):\n        return x + 1\n"


def write_file(name, content=MODEL):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def invoke_cli(*arguments, **options):
    """Runs in this process."""
    return CliRunner().invoke(
        main, list(map(str, arguments)), catch_exceptions=False, prog_name="trt-codemod", **options
    )


def run_command(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, **options)


def run_git(*arguments, **options):
    result = run_command("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout
