"""`repair` with the checks that need no GPU."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from verifier_support import build_source, find_line_number, run_command, write_source

import trt_codemod
from trt_codemod.api.verify import plan_verification
from trt_codemod.cli.repair_report import render_report
from trt_codemod.core.errors import CodemodError
from trt_codemod.repairer.budget import Budget
from trt_codemod.repairer.candidate_generation import CandidateGenerator
from trt_codemod.repairer.evaluator import Plan, PlanEvaluator
from trt_codemod.repairer.fix_catalog import FixCatalog
from trt_codemod.repairer.output import write_repair
from trt_codemod.repairer.session import RepairSession
from trt_codemod.verifier.protocol.jobs import Outcome
from trt_codemod.verifier.report import RouteAttempt
from trt_codemod.verifier.verification import Verification

pytestmark = pytest.mark.usefixtures("project")

CHECKED = build_source("assert x.abs().max() < 100\ny = x * 2\ny[:, :2] = x[:, 2:4]\nreturn y")
TWO_BLOCKERS = build_source("assert x.abs().max() < 100\nif x.max() > 1:\n    x = x / 2\nreturn x + 1")
ALWAYS_TAKEN = build_source("y = x\nif x.abs().sum() > 0:\n    x = x * 2\n    y = y + 1\nreturn x * y")
NO_FIX = build_source("return x.new_ones(int((x > 0).sum().item())).sum() * x")
FINDS_LIBRARIES = "import os, sys\nsys.path.append(os.path.abspath('site-packages'))"
BATCHES = "\n\ndef input_sets():\n    return [(torch.randn(2, 8),), (torch.randn(5, 8),)]\n"
LIBRARY = "def checked(x):\n    assert x.abs().max() < 100\n    return x * 2\n"


@pytest.fixture
def repaired(cpu_batch):
    """Searches as the command does, over the pool that the tests share, and writes nothing."""

    def run_repair(text, budget=None, ask=None, review=False, **options):
        request, files = plan_verification(write_source(text), **{"cpu": True, "target": "dynamo", **options})
        return RepairSession(cpu_batch, request, files, ask=ask, review=review).run_repair(budget or Budget())

    return run_repair


def list_edit_rules(report):
    return [edit.rule for edit in report.edits]


def test_the_command_writes_only_the_edit_that_is_needed():
    recipe = write_source(CHECKED)
    result = run_command("repair", recipe.name, "--cpu", "--target", "dynamo", "--format", "json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["version"], report["verdict"]) == (0, 1, "passed-on-cpu")
    (edit,) = report["edits"]
    assert (edit["rule"], edit["line"]) == ("value-check", CHECKED.splitlines().index(" " * 8 + "y = x * 2"))
    assert "on dynamo, error" in edit["cured"] and "pass this check" in edit["assumes"]
    assert "assert _is_exported() or x.abs()" in recipe.read_text()
    assert "y[:, :2] = x[:, 2:4]" in recipe.read_text()


def test_diff_prints_a_patch_that_applies_and_writes_nothing():
    recipe = write_source(CHECKED)
    result = run_command("repair", recipe.name, "--cpu", "--target", "dynamo", "--diff", "--quiet")
    assert (result.returncode, recipe.read_text()) == (0, CHECKED)
    assert "No engine ran." in result.stderr
    subprocess.run(["git", "apply"], input=result.stdout, text=True, check=True)
    assert "assert _is_exported() or" in recipe.read_text()


def test_without_a_gpu_nothing_is_written(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    recipe = write_source(CHECKED)
    report = trt_codemod.repair(recipe, target="dynamo")
    assert (report.exit_code, list_edit_rules(report), recipe.read_text()) == (3, ["value-check"], CHECKED)


def test_a_correct_model_is_unchanged(repaired):
    report = repaired(build_source("y = x * 2\ny[:, :2] = x[:, 2:4]\nreturn y"))
    assert (report.exit_code, report.patch(), report.compiles) == (0, b"", 1)
    assert "The source needs no edit." in render_report(report, show_patch=True)


def test_a_blocker_masked_by_another_is_also_fixed(repaired):
    report = repaired(TWO_BLOCKERS)
    assert (report.exit_code, list_edit_rules(report)) == (0, ["value-check", "value-branch"])


@pytest.mark.parametrize(
    ("options", "code"), [({}, 1), ({"unsafe_fixes": True}, 0), ({"ask": lambda edit: edit.restricts_inputs}, 0)]
)
def test_freezing_a_branch_needs_consent(repaired, options, code):
    report = repaired(ALWAYS_TAKEN, **options)
    assert (report.exit_code, list_edit_rules(report)) == (code, ["taken-branch"])
    assert ("needs your consent" in render_report(report, show_patch=True)) == bool(code)


def test_a_count_is_frozen_at_its_observed_value(repaired):
    forward = "return torch.stack([x[n] for n in range(frame.max().item() + 1)])"
    text = build_source(forward, parameters="x, frame", inputs="torch.randn(4, 8), torch.tensor([0, 2, 1])")
    report = repaired(text, unsafe_fixes=True)
    assert (report.exit_code, list_edit_rules(report)) == (0, ["fixed-count"])
    assert b"(2 if _is_exported() else frame.max().item()) + 1" in report.patch()


def test_an_edit_that_the_user_declines_is_omitted(repaired):
    asked = []
    report = repaired(CHECKED, ask=asked.append, review=True)
    assert ([edit.rule for edit in asked], report.exit_code, report.edits) == (["value-check"], 1, [])


def test_with_no_remaining_fix_the_line_is_reported(repaired):
    report = repaired(NO_FIX)
    assert (report.exit_code, report.stopped) == (1, "no cure is left")
    assert f"recipe.py:{find_line_number(Path('recipe.py'), 'item()')}" in render_report(report, show_patch=True)


def test_an_exceeded_budget_returns_the_partial_patch(repaired):
    report = repaired(TWO_BLOCKERS, Budget(compiles=2))
    assert (report.exit_code, report.stopped) == (1, "the budget of 2 compiles is spent")
    assert "The patch so far:" in render_report(report, show_patch=True)


def test_a_budget_exceeded_before_any_fix_reports_that_no_fix_was_tried(repaired):
    text = render_report(repaired(CHECKED, Budget(compiles=1)), show_patch=True)
    assert "No fix was tried yet on dynamo." in text and "No rule offers" not in text


def test_a_concurrently_modified_file_is_not_overwritten(repaired):
    report = repaired(CHECKED)
    recipe = write_source(CHECKED + "# a later thought\n")
    write_repair(report, Path("unused.patch"))
    assert (report.exit_code, report.errors) == (2, ["recipe.py: the file changed during the repair"])
    assert recipe.read_text() == CHECKED + "# a later thought\n"


def test_an_installed_library_gets_a_patch_that_applies_on_import(monkeypatch):
    library = write_source(LIBRARY, "site-packages/checks.py")
    monkeypatch.syspath_prepend(library.parent)
    recipe = write_source(build_source("return checked(x) + 1", top="from checks import checked"))
    report = trt_codemod.repair(recipe, target="dynamo", cpu=True)
    assert (report.exit_code, report.libraries, library.read_text()) == (0, ["checks"], LIBRARY)
    script = """
import sys, torch, trt_codemod
sys.path.append("site-packages")
with trt_codemod.patched("checks", patch="trt-codemod.patch"):
    import recipe
torch.export.export(recipe.Model(), recipe.inputs())
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_library_that_imports_only_once_in_a_process_is_repaired(repaired):
    registers = "import torch\nassert not hasattr(torch, 'mine'), 'the name is already taken'\ntorch.mine = 1\n"
    write_source(registers + LIBRARY, "site-packages/once.py")
    top = f"{FINDS_LIBRARIES}\nfrom once import checked"
    report = repaired(build_source("return checked(x) + 1", top=top))
    assert (report.exit_code, list_edit_rules(report)) == (0, ["value-check"])


def test_an_edit_applies_to_a_transitively_imported_library(repaired):
    write_source(LIBRARY, "site-packages/inner.py")
    write_source("from inner import checked\n\ndef twice(x):\n    return checked(x) * 2\n", "site-packages/outer.py")
    top = f"{FINDS_LIBRARIES}\nfrom outer import twice"
    report = repaired(build_source("return twice(x) + 1", top=top))
    assert (report.exit_code, report.libraries) == (0, ["inner"])


def test_a_line_that_only_an_export_runs_is_fixed(repaired):
    report = repaired(
        build_source(
            "if torch.compiler.is_exporting():\n    return x.sort()[0] * 2\nreturn x.msort() * 2",
            inputs="(torch.randn(8),)",
        )
    )
    assert (report.exit_code, list_edit_rules(report)) == (0, ["sort-axis"])


def test_an_operator_without_a_replacement_gets_its_decomposition(repaired):
    report = repaired(build_source("return torch.fft.fftshift(x) * 2"), target="onnx", exporter="torchscript")
    assert (report.exit_code, list_edit_rules(report)) == (0, ["decomposed-operator"])


def test_a_failure_without_a_line_is_fixed_by_the_rule_that_matches_its_message(repaired):
    body = "a, b = torch.cat([x, x * 2]).relu().chunk(2)\nreturn a * b"
    report = repaired(build_source(body) + BATCHES, target="onnx", exporter="dynamo")
    assert (report.exit_code, list_edit_rules(report)) == (0, ["size-split"])


def test_a_crop_by_the_padding_that_another_function_returns_is_fixed(repaired):
    top = "def padded(x):\n    extra = -x.size(0) % 5\n    return torch.cat([x, x.new_zeros(extra, 8)]), extra"
    forward = "y, extra = padded(x)\ny = y.flip(0)\nif extra > 0:\n    y = y[:-extra]\nreturn y + 1"
    report = repaired(
        build_source(forward, top=top) + BATCHES, target="onnx", exporter="torchscript", unsafe_fixes=True
    )
    assert (report.exit_code, list_edit_rules(report)) == (0, ["size-branch"])
    assert b"y[: y.shape[0] - extra if _is_exported() else -extra]" in report.patch().replace(b"[:y", b"[: y")


@pytest.mark.parametrize(
    ("forward", "helper", "untested_rules"),
    [
        ("return self.mix(x + torch.arange(8) / 8)", b"_call_in_half(self.mix", []),
        (
            "image = self.mix(x)[None, None]\ngrid = torch.linspace(-1, 1, 8).view(1, 2, 2, 2)\n"
            "return nn.functional.grid_sample(image, grid, align_corners=True)",
            b"_widened(image)",
            ["grid-sample"],
        ),
    ],
)
def test_a_float32_tensor_in_a_float16_model_is_cast_where_it_fails(repaired, forward, helper, untested_rules):
    text = build_source(forward, init="self.mix = nn.Linear(8, 8)")
    report = repaired(text, target="onnx", exporter="torchscript", precision="fp16")
    assert (report.exit_code, list_edit_rules(report)) == (0, [*untested_rules, "half-product"])
    assert helper in report.patch()


def test_a_fallback_pool_inside_a_layer_is_fixed_once_another_edit_is_needed(repaired):
    init = "self.down = nn.Sequential(nn.AvgPool2d(2, ceil_mode=True), nn.Conv2d(3, 3, 1))"
    text = build_source(
        "assert x.abs().max() < 100\nreturn self.down(x * 2)", init=init, inputs="torch.randn(2, 3, 9, 12)"
    )
    report = repaired(text + "input_sets = lambda: [(torch.randn(2, 3, 14, 7),)]\n")
    assert (report.exit_code, list_edit_rules(report)) == (0, ["value-check", "ceil-pool"])
    assert "avg_pool2d" in report.edits[1].cured


@pytest.mark.parametrize(
    ("outcome", "is_first", "is_only_plan"),
    [
        (Outcome("error", step="run", message="Myelin: In ixn_pooling_cudnn_graph_t"), True, True),
        (Outcome("wrong", step="run", message="output is off by 1"), True, False),
        (Outcome("error", step="capture", message="another fault"), False, False),
    ],
)
def test_the_fix_for_an_intermittent_failure_has_priority_once_an_engine_runs(
    cpu_batch, outcome, is_first, is_only_plan
):
    text = build_source("return nn.functional.avg_pool2d(x, 2, ceil_mode=True)", inputs="torch.randn(2, 3, 9, 12)")
    recipe = write_source(text + "input_sets = lambda: [(torch.randn(2, 3, 14, 7),)]\n")
    request, files = plan_verification(recipe, cpu=True, target="onnx")
    verification = Verification(cpu_batch, request)
    candidates = CandidateGenerator(PlanEvaluator(verification, FixCatalog(verification, files)), Plan(), "onnx")
    plans = [
        plan
        for candidates_of_round in candidates.generate_rounds(lambda _: RouteAttempt(outcome))
        for plan in candidates_of_round
    ]
    assert ([fix.rule for fix in plans[0].fixes] == ["ceil-pool"]) == is_first
    assert (len(plans) == 1) == is_only_plan


def test_a_guard_that_the_engine_does_not_have_needs_no_edit(repaired):
    body = "return x.relu() if x.size(0) % 2 else x.clamp(min=0)"
    report = repaired(build_source(body) + BATCHES)
    assert (report.exit_code, report.compiles) == (0, 1)


def test_a_branch_that_the_trace_freezes_is_fixed_although_the_example_outputs_match(repaired):
    text = build_source("if x.max() > 1:\n    x = x / 255\nreturn x * 2", inputs="(torch.rand(4, 8),)")
    report = repaired(text, target="onnx", exporter="torchscript")
    assert (report.exit_code, list_edit_rules(report)) == (0, ["value-branch"])


def test_a_guard_that_a_declared_size_violates_fails_the_repair(repaired):
    report = repaired(build_source("return x.flip(0) if x.size(0) % 16 == 0 else x * 2"), inputs="20..499x8")
    assert (report.exit_code, report.verification.routes[0].after.blame.cause) == (1, "frozen-branch")


def test_the_safe_fix_of_an_untested_finding_is_kept_with_the_required_setting(repaired):
    report = repaired(build_source("return x.long() % 3", inputs="(torch.randint(9, (3, 8)),)"))
    assert (report.exit_code, list_edit_rules(report), report.verification.untested) == (0, ["tensor-remainder"], {})
    assert "untested" in report.edits[0].cured
    assert report.settings.keys() == report.verification.required_settings.get("dynamo", {}).keys()


@pytest.mark.parametrize(("options", "cause"), [({"review": True}, "`ask`"), ({"max_compiles": 0}, "more than 0")])
def test_a_usage_error_includes_its_cause(options, cause):
    with pytest.raises(CodemodError, match=cause):
        trt_codemod.repair(write_source(CHECKED), **options)
