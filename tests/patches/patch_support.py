"""Small projects, and the tools that their maintainers would run on them."""

import ast
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import trt_codemod

# Its fixes call `_remainder`, and `_slice`, which needs `Optional`.
CLASS = """\
class Model(nn.Module):
    def forward(self, x):
        return x[..., 1:] * (x.size(1) % 3)
"""
MODEL = f"from torch import nn\n\n\n{CLASS}"
LINT = '[tool.ruff.lint]\nselect = ["E", "F", "I"]\n'


def write_files(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def read_file(name):
    return Path(name).read_bytes().decode()


def build_model_source(body, header="from torch import nn\n", arguments="x"):
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), " " * 8)
    return f"{header}\n\nclass Model(nn.Module):\n    def forward(self, {arguments}):\n{body}\n"


def apply_and_check(path=".", **options):
    """Also assert that nothing failed, and that a second run has nothing to do."""
    report = trt_codemod.apply(path, **options)
    assert report.errors == []
    assert trt_codemod.diff(path, **options).patch() == b""
    return report


def run_ruff(*arguments):
    """Return the diagnostics, which are empty if ruff passes."""
    result = subprocess.run([sys.executable, "-m", "ruff", *arguments, "--no-cache"], capture_output=True, text=True)
    return result.stdout + result.stderr if result.returncode else ""


def collect_ruff_errors(*options):
    return run_ruff("check", "--select", "E,F,I", *options) + run_ruff("format", "--diff", *options)


def list_function_names(name):
    return [node.name for node in ast.parse(Path(name).read_bytes()).body if isinstance(node, ast.FunctionDef)]


def run_python(*arguments, path=()):
    """Run with a stub of torch, as importing the real one would take most of the time of these tests."""
    stub_directory = Path(__file__).with_name("stubs")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(stub_directory), *path])}
    result = subprocess.run([sys.executable, "-B", *arguments], capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
