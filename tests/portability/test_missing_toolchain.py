"""What `verify` and `repair` say on a Python or a torch that lacks a part of the toolchain."""

import importlib.util
import subprocess
import sys

import pytest

from trt_codemod.samples import __path__ as sample_directories

RECIPE = f"{sample_directories[0]}/chunk.py"
HAS_TORCH = importlib.util.find_spec("torch") is not None

pytestmark = pytest.mark.skipif(sys.version_info < (3, 15), reason="TensorRT has a build for this Python")


def run_command(*arguments):
    return subprocess.run([sys.executable, "-m", "trt_codemod", *arguments], capture_output=True, text=True)


@pytest.mark.skipif(HAS_TORCH, reason="torch is installed")
@pytest.mark.parametrize("command", ["verify", "repair"])
def test_the_only_line_names_the_python_that_tensorrt_needs(command):
    result = run_command(command, RECIPE)
    (line,) = (result.stdout + result.stderr).splitlines()
    assert result.returncode == 2
    assert "TensorRT needs Python 3.14" in line
    assert "uv venv --python 3.14" in line


@pytest.mark.skipif(not HAS_TORCH, reason="torch is not installed")
def test_routes_that_torch_has_dropped_are_missing_and_do_not_fail():
    result = run_command("verify", RECIPE, "--quiet")
    verdict = result.stdout.splitlines()[-1]
    assert result.returncode == 3, result.stdout + result.stderr
    assert "TensorRT needs Python 3.14" in verdict
    assert "Not available: script, trace, as torch" in verdict
