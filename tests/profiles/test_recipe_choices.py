"""What a recipe decides beside types: the deployment, and the lines that count."""

import ast
import json
from dataclasses import replace
from pathlib import Path

import pytest
from profile_support import invoke_cli

import trt_codemod
from trt_codemod.codemods import RULES
from trt_codemod.linter.executed_lines import compute_executed_lines

LIBRARY = """\
from torch import nn


class Used(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm2d(4)

    def forward(self, x, extra: bool = False):
        n = x.size(1) % 3
        if extra:
            n = x.size(1) % 5
        return self.norm(x) * n


class Unused(nn.Module):
    def forward(self, x):
        return x * (x.size(1) % 7)
"""
RECIPE = """\
import torch
from library import Used as Model


def inputs():
    return (torch.ones(2, 4, 3, 3),)
"""
DEPLOYED = RECIPE + "\n\nPRECISION = 'fp16'\n\n\ndef input_sets():\n    return [(torch.ones(8, 4, 3, 3),)]\n"


@pytest.fixture
def project():
    Path("library.py").write_text(LIBRARY)
    Path("other.py").write_text(LIBRARY)
    Path("recipe.py").write_text(RECIPE)


def test_only_lines_that_ran_are_reported_and_fixed(project):
    pytest.importorskip("torch")
    report = trt_codemod.apply(".", recipe="recipe.py", only_executed=True, select="int-remainder,batch-norm-layer")
    assert [(finding.path, finding.line) for finding in report.findings] == [("library.py", 7), ("library.py", 10)]
    text = Path("library.py").read_text()
    assert [f"% {number}" in text for number in (3, 5, 7)] == [False, True, True]
    assert Path("other.py").read_text() == LIBRARY


def test_files_that_the_recipe_never_ran_do_not_pass_as_clean(project):
    pytest.importorskip("torch")
    result = invoke_cli("check", "other.py", "--recipe", "recipe.py", "--only-executed")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "ran no function of these files" in result.stderr


@pytest.mark.parametrize("command", ["check", "diff", "apply", "review"])
def test_only_executed_needs_a_recipe(project, command):
    result = invoke_cli(command, "--only-executed")
    assert result.exit_code == 2
    assert "--only-executed needs --recipe" in result.stderr


def test_importing_a_definition_does_not_execute_it():
    source = """\
class Used:
    table: Any
    def forward(self,
                x: Any):
        return (
            x % 2
            if x else
            x % 3
        )
    def debug(self, x: Any):
        pass
class Unused:
    table: Any
"""
    imported, called = {1, 2, 3, 4, 10, 12, 13}, {6, 7}
    assert compute_executed_lines(ast.parse(source), imported) == set()
    assert compute_executed_lines(ast.parse(source), imported | called) == {1, 2, 3, 4, 5, 6, 7}


@pytest.mark.parametrize(
    ("recipe", "choices", "expected"),
    [
        (DEPLOYED, {}, (True, "fp16")),
        (DEPLOYED, {"dynamic": False, "precision": "fp32"}, (False, "fp32")),
        (RECIPE, {}, (None, "bf16")),
    ],
    ids=["over the file", "under the options", "silent"],
)
def test_a_recipe_specifies_the_deployment(project, recipe, choices, expected):
    pytest.importorskip("torch")
    Path("recipe.py").write_text(recipe)
    Path("pyproject.toml").write_text("[tool.trt-codemod]\nprecision = 'bf16'\n")
    (options,) = trt_codemod.check(".", recipe="recipe.py", **choices).options
    assert (options.dynamic, options.precision) == expected


def test_a_data_dependent_finding_is_marked_in_the_report(project, monkeypatch):
    def format_report(style):
        return invoke_cli("check", "library.py", "--select", "int-remainder", "--no-cache", "--format", style).stdout

    assert "depending on the values" not in format_report("text")
    assert json.loads(format_report("json"))["findings"][0]["depends_on_values"] is False
    monkeypatch.setitem(RULES, "int-remainder", replace(RULES["int-remainder"], depends_on_values=True))
    assert all("depending on the values" in format_report(style) for style in ("text", "concise", "github", "sarif"))
    assert json.loads(format_report("json"))["findings"][0]["depends_on_values"] is True


@pytest.mark.parametrize(("only_executed", "rules"), [(True, []), (False, ["attention"])])
def test_a_mask_that_this_model_never_passes_is_not_reported(tmp_path, only_executed, rules):
    recipe = tmp_path / "unmasked.py"
    recipe.write_text(
        "import torch\n\n"
        "class Model(torch.nn.Module):\n"
        "    def forward(self, x, mask=None):\n"
        "        return torch.nn.functional.scaled_dot_product_attention(x, x, x, mask)\n\n"
        "def inputs():\n    return (torch.randn(1, 2, 4, 8),)\n"
    )
    report = trt_codemod.check(recipe, select="attention", target="dynamo", recipe=recipe, only_executed=only_executed)
    assert [finding.rule for finding in report.findings] == rules
