"""The command for `python -m libcst.tool codemod`."""

import subprocess
import sys
from pathlib import Path

import pytest
from libcst import codemod
from patch_support import MODEL, build_model_source, read_file, write_files

import trt_codemod
from trt_codemod.libcst_command import TensorRTCommand

UNFIXABLE = build_model_source("x[:, :2] = 0\nreturn x[..., 1:]")


def run_command(*arguments):
    command = ["codemod", "-x", "trt_codemod.libcst_command.TensorRTCommand", "--no-format", "--hide-progress"]
    return subprocess.run([sys.executable, "-m", "libcst.tool", *command, *arguments], capture_output=True, text=True)


def test_command_rewrites_as_apply_does_and_warns_of_remaining_findings():
    sources = {"crlf.py": MODEL.replace("\n", "\r\n"), "unfixable.py": UNFIXABLE, "clean.py": "x  =  1\n"}
    expected = {name: trt_codemod.rewrite(source, name) for name, source in sources.items()}
    write_files({**sources, "excluded.py": MODEL, "pyproject.toml": '[tool.trt-codemod]\nexclude = "excluded.py"\n'})
    result = run_command("--jobs", "2", ".")
    assert result.returncode == 0, result.stderr
    assert {name: read_file(name) for name in sources} == expected != sources
    assert read_file("excluded.py") == MODEL
    line = read_file("unfixable.py").splitlines().index("        x[:, :2] = 0") + 1
    assert f"WARNING: {line}:9: slice-write: " in result.stderr and "1 warnings" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (["--target", "dynamo,onnx"], {"target": ["dynamo", "onnx"]}),
        (["--unsafe-fixes", "--ignore", "int-remainder"], {"unsafe_fixes": True, "ignore": "int-remainder"}),
    ],
)
def test_command_accepts_options(arguments, options):
    source = build_model_source("x[:, :2] = x.size(0) % 2\nreturn x[..., 1:]")
    write_files({"model.py": source})
    assert run_command(*arguments, "model.py").returncode == 0
    assert read_file("model.py") == trt_codemod.rewrite(source, **options) != trt_codemod.rewrite(source)


def test_invalid_option_fails_and_writes_nothing():
    write_files({"model.py": MODEL})
    result = run_command("--select", "no-such-rule", "model.py")
    assert result.returncode == 1 and "no-such-rule" in result.stderr
    assert Path("model.py").read_text() == MODEL


class TestTensorRTCommand(codemod.CodemodTest):
    TRANSFORM = TensorRTCommand

    def test_fix_is_applied(self):
        before = """
            import torch


            class Model(torch.nn.Module):
                def forward(self, x):
                    y = x.exp()
                    y[y > 1] = 0.0  # clamp
                    return y
        """
        after = """
            import torch


            class Model(torch.nn.Module):
                def forward(self, x):
                    y = x.exp()
                    y = y.masked_fill_(y > 1, 0.0)  # clamp
                    return y
        """
        self.assertCodemod(before, after, expected_warnings=[])

    def test_ignored_rules_change_nothing(self):
        self.assertCodemod(MODEL, MODEL, select="slice-write", expected_warnings=[])
