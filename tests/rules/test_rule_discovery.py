"""A new rule needs only its module and its sample."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import trt_codemod
from trt_codemod import cli, codemods, samples
from trt_codemod.codemods import RULES

RULE_SOURCE = """\
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

RULE = Rule(
    name="{name}",
    summary="`negative` is an alias",
    description="The fix calls `neg`.",
    advice="call `neg`",
    effects={{"dynamo": "error"}},
    callees=("negative",),
    check=lambda scope, call: Violation(call, "`negative` is an alias", Fix(Replace(call, "{replacement}"))),
    {options}
)
"""
SAMPLE_SOURCE = '''\
"""Negates its input."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.negative()


def inputs():
    return (torch.randn(3),)
'''


@pytest.fixture
def package(tmp_path):
    """A copy of the package in its installed layout."""
    root = tmp_path / "site" / "trt_codemod"
    subpackages = {"cli": cli, "codemods": codemods, "samples": samples}
    source = Path(trt_codemod.__path__[0])
    shutil.copytree(source, root, ignore=lambda directory, _: subpackages if Path(directory) == source else ())
    for name, module in subpackages.items():
        shutil.copytree(module.__path__[0], root / name)
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "model.py").write_text(SAMPLE_SOURCE)
    return root


def add_rule(package, name, replacement="x.neg()", options=""):
    file_name = f"{name.replace('-', '_')}.py"
    source = RULE_SOURCE.format(name=name, replacement=replacement, options=options)
    (package / "codemods" / "rules" / "arithmetic" / file_name).write_text(source)
    (package / "samples" / file_name).write_text(SAMPLE_SOURCE)


def run_cli(package, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "trt_codemod", *arguments],
        cwd=package.parents[1] / "project",
        env={**os.environ, "PYTHONPATH": str(package.parent)},
        capture_output=True,
        text=True,
    )


def test_a_new_rule_is_available_in_every_command(package, tmp_path):
    assert run_cli(package, "check", "model.py").returncode == 0  # This result is cached, and must not be reused.
    add_rule(package, "negative-alias")

    names = [row.split()[0] for row in run_cli(package, "rules").stdout.splitlines()[1 : len(RULES) + 2]]
    assert names.pop(names.index("decomposed-operator") - 1) == "negative-alias"
    assert names == list(RULES)

    page = run_cli(package, "explain", "negative-alias").stdout
    assert "The fix calls `neg`." in page
    assert "return x.neg()" in page

    check = run_cli(package, "check", "model.py")
    assert check.returncode == 1
    assert "negative-alias" in check.stdout

    assert run_cli(package, "apply", "model.py").returncode == 0
    assert (tmp_path / "project" / "model.py").read_text() == SAMPLE_SOURCE.replace("x.negative()", "x.neg()")


@pytest.mark.parametrize(("options", "expected"), [("", "x.neg()"), ("priority=1,", "x.mul(-1)")])
def test_priority_and_then_name_determine_which_fix_is_applied(package, options, expected):
    add_rule(package, "alias-a")
    add_rule(package, "alias-b", "x.mul(-1)", options)
    assert f"+        return {expected}\n" in run_cli(package, "diff", "model.py").stdout


def test_a_duplicate_rule_name_is_an_error(package):
    add_rule(package, "tile")
    result = run_cli(package, "rules")
    assert result.returncode != 0
    assert "two modules define a rule named 'tile'" in result.stderr
