"""Each run of a recipe imports PyTorch, so the tests share runs where they can."""

import ast
import importlib.util
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from profile_support import invoke_cli

import trt_codemod
from trt_codemod.analysis.inference.abstract_value import PRESUMED, Value, make_opaque_roots
from trt_codemod.analysis.runtime_facts import ASSUMPTION, Observations, ObservedValue, get_span
from trt_codemod.api.runtime_facts import RecipeOptions
from trt_codemod.config.options import Options
from trt_codemod.linter import file_runner, run

MODEL = """\
import torch
from torch import nn


def halved(t):
    return t / 2


@torch.jit.script
def wrapped(a, b: int):
    return a % b


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.k = eval("3")

    def forward(self, x, m, n):
        print("not for standard output")
        r = n % self.k
        s = x.size(0) % 3
        n %= self.k
        y = halved(halved(x).sum(0).long()) + wrapped(x, 2)
        y[m] = 1.0
        shared = x.float()
        shared[m] = 0.0
        either = [value % self.k for value in (n, x)]
        return y * (r + s + n), x, either[1]


def inputs():
    x = torch.arange(6.0).reshape(2, 3)
    return x, x > 2, -7
"""
CHOICES = {"select": "int-remainder,mask-write", "profile": "none"}
OPTIONS = Options(select=frozenset({"int-remainder", "mask-write"}), profile=None)


def write_file(text, name="model.py"):
    Path(name).write_text(text)
    return name


def index_by_code(report):
    return {report.lines[finding.line].strip(): finding for finding in report.findings}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    path = write_file(MODEL, tmp_path_factory.mktemp("observed") / "model.py")
    return RecipeOptions(path).attach_runtime_facts([file_runner.FileTask(path, OPTIONS)], {})[0]


def get_observation(job, code):
    (node,) = [node for node in ast.walk(ast.parse(MODEL)) if ast.get_source_segment(MODEL, node) == code]
    return job.observed.values_by_span.get(get_span(node))


def test_only_an_invariant_observation_is_a_fact(job):
    assert get_observation(job, "halved(x)") == ObservedValue("tensor", "float", 2)
    assert get_observation(job, "halved(x).sum(0).long()") == ObservedValue("tensor", "int", 1)
    assert get_observation(job, "a % b") == ObservedValue("tensor", "float", 2), "inside a scripted function"
    assert get_observation(job, "t / 2") == ObservedValue("tensor", "float", None)
    assert get_observation(job, "value % self.k") is None


def test_a_fix_that_needs_runtime_facts_reports_its_assumption(job):
    baseline, with_facts = (index_by_code(report) for report in run.run_file_tasks([replace(job, observed=None), job]))
    assert with_facts["s = x.size(0) % 3"] == baseline["s = x.size(0) % 3"]
    assert with_facts["s = x.size(0) % 3"].fix == "safe"
    for code in ("r = n % self.k", "n %= self.k", "y[m] = 1.0"):
        assert code not in baseline
        assert (with_facts[code].fix, with_facts[code].reason) == ("unsafe", f"assumes that {ASSUMPTION}")


def test_runtime_facts_do_not_override_alias_analysis(job):
    finding = index_by_code(run.run_file_tasks([job])[0])["shared[m] = 0.0"]
    assert finding.fix is None
    assert "shares memory" in finding.reason


def test_facts_supplement_inference_and_never_override_it():
    node = ast.parse("x", mode="eval").body
    fill_in = Observations("", {get_span(node): ObservedValue("tensor", "int", 2)}).refine_value
    presumed = Value("tensor", make_opaque_roots("x"), confidence=PRESUMED)
    assert fill_in(node, presumed) == Value("tensor", make_opaque_roots("x"), dtype="int", shape=(None, None))
    for known in (Value("tensor", dtype="float", shape=(3,)), Value("int")):
        assert fill_in(node, known) == known


def test_the_facts_are_passed_to_worker_processes(job, monkeypatch):
    monkeypatch.setattr(run, "_BYTES_PER_PROCESS", 1)
    assert [report.findings for report in run.run_file_tasks([job, job], processes=2)] == [
        run.run_file_tasks([job])[0].findings
    ] * 2


def test_facts_are_not_used_for_another_text(job):
    (report,) = run.run_file_tasks([replace(job, data=b"\n" + MODEL.encode())])
    assert "changed after the recipe ran" in str(report.error)


def test_apply_preserves_the_result_and_is_idempotent():
    import torch

    def run_model(name):
        spec = importlib.util.spec_from_file_location(name, f"{name}.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.Model()(*module.inputs())

    write_file(MODEL), write_file(MODEL, "original.py")
    flags = [f"--{name}={value}" for name, value in CHOICES.items()]
    assert invoke_cli("apply", "model.py", "--recipe", "model.py", "--unsafe-fixes", *flags).exit_code == 0
    assert "_remainder(n, self.k)" in Path("model.py").read_text()
    assert not Path("__pycache__").exists()
    torch.testing.assert_close(run_model("model"), run_model("original"), rtol=0, atol=0)
    proposals = []
    again = trt_codemod.review("model.py", proposals.append, recipe="model.py", unsafe_fixes=True, **CHOICES)
    assert (proposals, again.errors, len(again.findings)) == ([], [], 1)


def test_standard_input_is_what_runs_and_the_parent_has_no_torch():
    write_file("raise ValueError('the file on disk')")
    script = (
        "import sys; from trt_codemod.cli.main import main; main(standalone_mode=False); "
        "sys.exit('torch' in sys.modules)"
    )
    arguments = ["check", "--stdin-filename=model.py", "--recipe=model.py", "--format=json", "--profile=none"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], input=MODEL, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert ASSUMPTION in json.dumps(json.loads(done.stdout))


def test_a_recipe_that_runs_none_of_the_files_gets_a_warning():
    report = trt_codemod.check(write_file(MODEL, "other.py"), recipe=write_file(MODEL), **CHOICES)
    assert report.findings == trt_codemod.check("other.py", **CHOICES).findings
    (warning,) = report.warnings
    assert "ran no function of these files" in warning


@pytest.mark.parametrize(
    ("statement", "options", "cause"),
    [
        ("x.view(5)", [], "model.py:20: the recipe does not run on the CPU: shape '[5]' is invalid"),
        ("__import__('os')._exit(7)", [], "model.py: the recipe did not finish: the process ended with status 7"),
        ("while True: pass", ["--recipe-timeout=0.5"], "model.py: the recipe did not finish within 0.5 s"),
        ("pass", ["--recipe-timeout=nan"], "timeout must be more than 0"),
        ("pass", ["--recipe=missing.py"], "missing.py: no such file"),
    ],
)
def test_a_recipe_that_fails_gets_one_line_and_changes_nothing(statement, options, cause):
    text = MODEL.replace('print("not for standard output")', statement)
    result = invoke_cli("apply", write_file(text), "--recipe=model.py", *options)
    assert result.exit_code == 2
    (line,) = result.stderr.splitlines()
    assert cause in line
    assert Path("model.py").read_text() == text


def test_verify_checks_the_fixes_that_need_runtime_facts():
    flags = ["--cpu", "--target=dynamo", "--select=mask-write", "--profile=none", "--unsafe-fixes", "--format=json"]
    recipe = write_file(MODEL.replace("y[m] = 1.0", "y = x * 2\n        y[m] = 1.0").replace("shared[m] = 0.0", "pass"))
    result = invoke_cli("verify", recipe, "--observe", "--no-narrow", *flags)
    report = json.loads(result.stdout)
    assert (report["edits"], report["eager_fault"]) == (1, "")
    assert "choose one" in invoke_cli("verify", recipe, "--observe", "--no-rewrite").stderr
