"""Scripting, tracing and exporting, and the real compiler's checks that need no GPU."""

import json
import subprocess
import sys

import pytest
from verifier_support import build_edited_versions, build_source, find_line_number, run_verification, write_source

from trt_codemod.core.routes import TARGETS
from trt_codemod.verifier.protocol.jobs import Job

pytestmark = pytest.mark.usefixtures("project")

LINEAR = "self.linear = nn.Linear(8, 8)"
FROZEN_VALUE = "y = y + float(y.detach().numpy()[0, 0])"
"""Tracing records the first call's value as a constant."""


def get_statuses(report):
    return {route.route: route.after.outcome.status for route in report.routes}


def test_keywords_nesting_and_dynamic_shapes_pass_on_every_route(cpu_batch):
    text = build_source(
        'y = self.linear(x) * scale\nreturn {"sum": y + pair[0], "other": pair[1] * extra}',
        init=LINEAR,
        parameters="x, pair: tuple[torch.Tensor, torch.Tensor], extra, scale: float = 1.0",
        inputs="sized(3)",
    )
    text += "sized = lambda n: (torch.randn(n, 8), (torch.randn(n, 8), torch.randn(2)))\n"
    text += (
        "input_sets = lambda: [sized(1), sized(6)]\nkeyword_inputs = lambda: dict(scale=2.0, extra=torch.randn(2))\n"
    )
    report = run_verification(cpu_batch, write_source(text), targets=TARGETS, exporters=("onnx", "onnx-dynamo"))
    assert list(get_statuses(report).values()) == ["checked"] * 5, report
    assert (report.verdict, report.exit_code, report.calls) == ("passed-on-cpu", 0, 5)
    assert json.loads(json.dumps(report.to_json()))["environment"]["torch_tensorrt"]


def test_without_a_gpu_nothing_is_verified(cpu_batch):
    report = run_verification(
        cpu_batch, write_source(build_source("return x * 2")), cpu=False, job={"precision": "fp16"}
    )
    assert (report.verdict, report.exit_code) == ("no-tensorrt", 3)


def test_a_rewrite_that_specializes_a_dynamic_axis_fails(cpu_batch):
    recipe = write_source(build_source("return x.reshape(x.shape[0], 2, 4)"))
    versions = build_edited_versions(recipe, ("x.shape[0]", "int(x.shape[0])"))
    report = run_verification(
        cpu_batch, recipe, versions, targets=("dynamo",), job={"inputs": ("2..6x8",)}, narrow=False
    )
    (route,) = report.routes
    assert (route.before.outcome.status, route.after.outcome.status, report.exit_code) == ("checked", "error", 1)


def test_the_floor_divide_assert_gets_its_line_and_rule(cpu_batch):
    recipe = write_source(build_source("y = x * (7 % 4)\nreturn y + x.shape[1] % 3"))
    (route,) = run_verification(cpu_batch, recipe, targets=("script",)).routes
    assert "floor_divide" in route.after.outcome.message
    diagnosis = route.after.blame
    assert (diagnosis.location.line, diagnosis.operator) == (find_line_number(recipe, "% 3"), "aten::remainder")
    assert diagnosis.rule


def test_a_fallback_operator_is_reported_at_its_call_site(cpu_batch):
    recipe = write_source(
        build_source("y = x * 2\nreturn self.fold(y[None, :1].repeat(1, 4, 1))", init="self.fold = nn.Fold((2, 9), 2)")
    )
    (route,) = run_verification(cpu_batch, recipe, targets=("script",)).routes
    fallbacks = {operator.name: operator.location for operator in route.after.outcome.left}
    assert fallbacks["aten::col2im"].line == find_line_number(recipe, "self.fold(y")


@pytest.mark.parametrize("named", [False, True])
def test_a_model_that_cannot_be_scripted_fails_only_if_the_target_is_named(cpu_batch, named):
    recipe = write_source(build_source("double = lambda t: t * 2\nreturn double(x)"))
    report = run_verification(cpu_batch, recipe, targets=("script", "trace"), named_targets=named)
    assert (report.routes[0].skipped, report.exit_code) == (not named, int(named))
    assert report.routes[0].after.blame.location.line == find_line_number(recipe, "lambda")


def test_a_rewrite_that_breaks_scripting_is_never_skipped(cpu_batch):
    recipe = write_source(build_source("return x * 2"))
    versions = build_edited_versions(recipe, ("x * 2", "(lambda: x * 2)()"))
    assert (
        run_verification(cpu_batch, recipe, versions, targets=("script", "trace"), named_targets=False).exit_code == 1
    )


def test_state_that_a_route_loses_is_named_as_the_cause(cpu_batch):
    text = build_source(
        "self.total += x\nself.calls += 1\nreturn self.total * self.calls",
        init='self.register_buffer("total", torch.zeros(3, 8))\nself.calls = 0',
    )
    report = run_verification(cpu_batch, write_source(text), targets=("script", "trace"))
    assert report.routes[0].after.outcome.step != "capture"
    assert (get_statuses(report)["trace"], report.routes[1].after.blame.fault) == ("wrong", "state")


def test_tolerances_can_be_overridden(cpu_batch):
    recipe = write_source(build_source(f"y = x * 2\n{FROZEN_VALUE}\nreturn y"))
    jobs = [Job(str(recipe), "trace", label="measured"), Job(str(recipe), "trace", atol=100, label="loose")]
    jobs.append(Job("missing.py", label="missing"))
    statuses = {job.label: outcome.to_json()["status"] for job, outcome in cpu_batch.run_jobs(jobs)}
    assert statuses == {"measured": "wrong", "loose": "checked", "missing": "error"}


NESTED = """
def finish(y, times: int):
    for _ in range(times):
        y = y.relu() + 1
        if y.dim() == 2:
            y = y * 3
            y = y + (-y.shape[1] - 7 * (-y.shape[1] // 7))
            y = y.flip(0)
    return y


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 8)

    def forward(self, x):
        y = self.linear(x)
        y = finish(y, 2)
        return y - x
"""
"""The TorchScript exporter rounds a negative quotient towards zero."""


def test_a_wrong_result_is_localized_to_its_statement(cpu_batch):
    init = "self.blocks = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), Block(), Block())"
    recipe = write_source(build_source("y = self.blocks(x * 2)\nreturn y * 2", init=init, top=NESTED))
    (route,) = run_verification(cpu_batch, recipe, targets=("onnx",)).routes
    diagnosis = route.after.blame
    assert route.after.outcome.status == "wrong"
    assert (diagnosis.location.line, diagnosis.within, diagnosis.fault) == (
        find_line_number(recipe, "// 7"),
        "finish",
        "source",
    )


def test_an_error_that_names_no_line_is_localized_and_reproduced(cpu_batch, project):
    recipe = write_source(
        build_source("y = self.linear(x)\ny = y.sort(1)[0] + 1\ny = torch.det(y[:, :3]) * y\nreturn y * 2", init=LINEAR)
    )
    (route,) = run_verification(cpu_batch, recipe, targets=("onnx",), job={"reproducer": project / "report"}).routes
    assert route.after.blame.location.line == find_line_number(recipe, "torch.det")
    recipe.unlink()
    rerun = subprocess.run([sys.executable, route.reproducer], capture_output=True, text=True)
    assert rerun.returncode == 1
    assert "Det" in rerun.stderr


def test_a_pytorch_layer_that_fails_in_isolation_is_a_toolchain_defect(cpu_batch):
    init = "self.layers = nn.Sequential(nn.Linear(8, 8), nn.AdaptiveAvgPool1d(3), nn.ReLU())"
    recipe = write_source(build_source("y = x[None] * 2\ny = self.layers(y)\nreturn y + 1", init=init))
    diagnosis = run_verification(cpu_batch, recipe, targets=("onnx",)).routes[0].after.blame
    assert (diagnosis.fault, diagnosis.operator) == ("stack", "torch.nn.AdaptiveAvgPool1d")
    assert diagnosis.location.line == find_line_number(recipe, "self.layers(y)")


def test_a_reused_worker_discards_the_previous_version(cpu_batch):
    top = "import enum\n\nclass Sign(enum.Enum):\n    PLUS = 1\n    MINUS = 2\n"
    recipe = write_source(
        build_source("return x + 1 if self.sign == Sign.PLUS else x - 1", init="self.sign = Sign.PLUS", top=top)
    )
    wrong = {recipe: recipe.read_text().replace("x + 1", "x + 2")}
    statuses = [cpu_batch.compile_job(Job(str(recipe), sources=sources)).status for sources in ({}, wrong, {}, wrong)]
    assert statuses == ["checked", "wrong", "checked", "wrong"]


def test_a_dtype_that_onnx_runtime_rejects_is_checked_by_tensorrt(cpu_batch):
    text = build_source("return torch.zeros_like(x).scatter_add(1, (x > 0).long(), x)")
    outcome = cpu_batch.compile_job(Job(str(write_source(text)), "onnx", precision="fp16"))
    assert outcome.step == "check" and outcome.message.startswith("the parser refuses"), outcome
    assert any("was not run" in note for note in outcome.notes)
