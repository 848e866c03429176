"""The checks that require an engine to run on a GPU."""

import glob
import subprocess
import sys
from pathlib import Path

import pytest
from verifier_support import (
    SAVED_MODEL,
    build_source,
    commit_all_files,
    find_line_number,
    read_documented_code,
    verify_json,
    write_source,
)

from trt_codemod.api.verify import plan_verification
from trt_codemod.cli.verify_report import render_report
from trt_codemod.verifier.process.executor import ONNX_IMPORTS, Batch
from trt_codemod.verifier.sources.rule_rewrite import build_versions_from_rules
from trt_codemod.verifier.verification import Verification

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not glob.glob("/dev/nvidia[0-9]*") + glob.glob("/dev/dxg"), reason="needs an NVIDIA GPU"),
    pytest.mark.usefixtures("project"),
]

LINEAR = "self.linear = nn.Linear(8, 8)"
LOST_WRITE = """
    y = self.linear(x).relu()
    z = y * 2
    z[:, :2] = y[:, 2:4] + 5
    return z + 1
"""
CURRENT = ["dynamo", "onnx"]
RESNET = {"recipe": "torchvision.models:resnet18", "inputs": "1x3x224x224"}


@pytest.fixture(scope="module")
def verified():
    """Verifies as the command does, over one pool for all the tests. By default it rewrites nothing."""

    def verify_recipe(recipe="recipe.py", paths=(), *, rewrite=False, **choices):
        request, files = plan_verification(recipe, paths, **choices)
        if not any(map(batch.environment.can_run, request.routes)):
            pytest.skip(f"this toolchain has none of {request.routes}")
        verification = Verification(batch, request)
        return verification.build_report(
            build_versions_from_rules(files, verification.options) if rewrite else request.versions
        )

    with Batch(3, reuse=True, preload=ONNX_IMPORTS) as batch:
        yield verify_recipe


def test_the_command_verifies_every_route_and_the_documented_lines_load_what_it_saves():
    write_source(SAVED_MODEL)
    report = verify_json("recipe.py", "--save", "engines")
    assert (report["verdict"], report["environment"]["forked"], len(report["routes"])) == ("verified", True, 5), report
    outcomes = [route["after"]["outcome"] for route in report["routes"] if not route["skipped"]]
    assert len(outcomes) == 5 - len(report["environment"]["absent"])
    assert report["required_settings"]["dynamo"] == {"min_block_size": 1}
    assert (report["stages_not_run"], report["untested"]) == ({}, [])
    script = "import torch\nfrom trt_codemod.verifier.routes import backend_imports\n"
    script += "backend_imports.import_torch_tensorrt()\n"
    for outcome in outcomes:
        assert outcome["engines"] == 1
        assert outcome["error"] <= outcome["tolerance"]
        assert outcome["latency_ms"] and outcome["eager_ms"]
        assert Path(outcome["saved"]).is_file(), outcome["notes"]
        if not (name := Path(outcome["saved"]).name).startswith(("recipe.script.", "recipe.onnx-dynamo.")):
            script += f"x, output = torch.randn(2, 8).cuda(), None\n{read_documented_code(name)}"
            script += "torch.testing.assert_close(output, x.relu() * 2 + 1)\n"
    loading = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert loading.returncode == 0, loading.stderr


@pytest.mark.parametrize("precision", ["fp16", "bf16", "mixed"])
def test_strided_size_ranges_are_verified_and_saved_in_each_precision(verified, precision):
    init = f"self.conv = nn.Conv2d(3, 8, 4, 4)\nself.norm = nn.LayerNorm(8)\n{LINEAR}"
    write_source(
        build_source("return self.linear(self.norm(self.conv(x).flatten(2).transpose(1, 2))).softmax(-1)", init=init)
    )
    choices = {"precision": precision, "save": "engines", "settings": {"optimization_level": 2}}
    report = verified(inputs="1..4x3x16..64/4x32", target=CURRENT, **choices)
    assert (report.verdict, report.precision, report.calls) == ("verified", precision, 6), render_report(report)
    assert all(route.after.outcome.saved for route in report.routes), render_report(report)


def test_a_model_that_is_traced_under_autocast_is_verified(verified):
    write_source(build_source("return self.linear(x).relu()", init=LINEAR))
    report = verified(target="trace", precision="mixed", narrow=False)
    assert report.verdict == "verified", render_report(report)


def test_an_engine_that_loses_state_fails(verified):
    write_source(
        build_source("self.total += x\nreturn self.total * 2", init='self.register_buffer("total", torch.zeros(3, 8))')
    )
    (route,) = verified(target="onnx", exporter="torchscript", narrow=False).routes
    outcome = route.after.outcome
    assert (outcome.status, outcome.step, outcome.cause, outcome.input_set) == ("wrong", "run", "state", 1)


def test_an_input_whose_value_is_a_size_runs_with_each_value(verified):
    text = build_source("return x[None].expand(count, 8) * 2", parameters="x, count", inputs="sized(3)")
    write_source(text + "sized = lambda n: (torch.randn(8), torch.tensor(n))\ninput_sets = lambda: [sized(5)]\n")
    report = verified(target="onnx", exporter="torchscript", narrow=False)
    assert report.verdict == "verified", render_report(report)


def test_an_engine_runs_at_a_size_that_violates_a_guard(verified):
    recipe = write_source(build_source("if x.size(0) == 333:\n    x = x + 1\nreturn self.linear(x)", init=LINEAR))
    report = verified(inputs="2..500x8", target="onnx", narrow=False)
    for route in report.routes:
        assert (route.after.outcome.status, route.after.outcome.step) == ("wrong", "run"), render_report(report)
        assert route.after.blame.location.line == find_line_number(recipe, "== 333")


def test_a_wrong_engine_fails_with_its_line_and_a_reproducer(verified):
    recipe = write_source(build_source(LOST_WRITE, init=LINEAR))
    report = verified(target="trace", reproducer="report")
    attempt = report.routes[0].after
    assert (report.exit_code, attempt.outcome.status, attempt.outcome.step) == (1, "wrong", "run")
    assert attempt.blame.location.line == find_line_number(recipe, "z[:, :2]")
    rerun = subprocess.run([sys.executable, "report/trace/reproduce.py"], capture_output=True, text=True)
    assert "not close" in rerun.stderr


def test_the_rewrite_fixes_a_wrong_engine(verified):
    write_source(build_source(LOST_WRITE, init=LINEAR))
    report = verified(target="script", rewrite=True)
    assert (report.verdict, report.routes[0].before.outcome.status) == ("verified", "wrong"), render_report(report)


def test_a_compiler_crash_fails(verified):
    pytest.importorskip("timm")
    write_source("import timm\n\ndef Model():\n    return timm.create_model('gmixer_12_224')\n")
    report = verified(inputs="1x3x224x224", target="trace", narrow=False)
    outcome = report.routes[0].after.outcome
    assert (report.exit_code, outcome.status, outcome.step) == (1, "crash", "compile")


def test_a_wrong_rewrite_fails(verified):
    recipe = write_source(build_source("y = self.linear(x)\nreturn y[:, :2]", init=LINEAR))
    commit_all_files()
    recipe.write_text(recipe.read_text().replace(":2]", "1:3]"))
    report = verified(against="HEAD")
    assert (report.exit_code, report.eager_location.line) == (1, find_line_number(recipe, "1:3]"))


@pytest.mark.parametrize("folded", [False, True])
def test_the_batch_norm_defect_is_attributed_to_the_toolchain_and_fixed_by_folding(verified, folded):
    pytest.importorskip("torchvision")
    report = verified(**RESNET, target="script", fold_batch_norm=folded)
    if folded or not report.environment.rtx:
        assert report.verdict == "verified", render_report(report)
    else:
        diagnosis = report.routes[0].after.blame
        assert diagnosis.fault == "stack", render_report(report)
        assert "--fold-batch-norm" in diagnosis.advice
        assert (diagnosis.rule, diagnosis.code) == ("batch-norm-layer", "self.bn1 = norm_layer(self.inplanes)")


def test_a_rewrite_fixes_the_batch_norm_of_a_real_model(verified):
    resnet = pytest.importorskip("torchvision.models.resnet").__file__
    report = verified(**RESNET, paths=resnet, target=["script", "trace"], unsafe_fixes=True, rewrite=True)
    assert report.verdict == "verified", render_report(report)
    assert not report.environment.rtx or all(route.before.outcome.nan for route in report.routes)
