"""A route is skipped only if PyTorch cannot capture the model itself, or if the toolchain lacks the route."""

import sys
from dataclasses import replace

import pytest
from verifier_support import build_source, run_verification, write_source

from trt_codemod.cli.verify_report import render_report
from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.compilation.compile_job import compile_job
from trt_codemod.verifier.process.pool import Pool
from trt_codemod.verifier.protocol.environment import Environment
from trt_codemod.verifier.protocol.jobs import Job

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize(
    "statement",
    ["import package_that_is_absent", "open('/dev/full', 'wb', 0).write(b'x')", "raise torch.cuda.OutOfMemoryError"],
)
def test_a_system_error_during_capture_is_not_skipped(cpu_batch, statement):
    recipe = write_source(build_source(f"if torch.onnx.is_in_onnx_export():\n    {statement}\nreturn x * 2"))
    report = run_verification(cpu_batch, recipe, targets=("trace", "onnx"), named_targets=False)
    assert (report.exit_code, report.routes[1].skipped, report.routes[1].after.outcome.cause) == (
        1,
        False,
        "environment",
    )
    assert "cannot capture" not in render_report(report)


@pytest.mark.parametrize("broken", [False, True])
def test_an_export_error_is_skipped_only_if_the_exporter_accepts_a_trivial_model(cpu_batch, broken):
    # The TorchScript exporter does not know the newest opsets.
    recipe, job = (
        write_source(build_source("return x.histc()" if not broken else "return x * 2")),
        {"opset": 28 if broken else None},
    )
    report = run_verification(cpu_batch, recipe, targets=("script", "onnx"), named_targets=False, job=job, narrow=False)
    assert (report.routes[1].after.outcome.step, report.routes[1].skipped) == ("capture", not broken)


def test_a_failure_of_the_generated_wrapper_is_not_skipped(cpu_batch):
    text = build_source(
        "return x * 2 if limit > 0 else x", parameters="x, limit: float", inputs="torch.randn(3), float('inf')"
    )
    report = run_verification(
        cpu_batch, write_source(text), targets=("script", "trace"), named_targets=False, narrow=False
    )
    assert (report.routes[0].after.outcome.step, report.routes[0].skipped) == ("capture", False)


def test_a_captured_model_that_raises_at_another_size_is_not_skipped(cpu_batch):
    recipe = write_source(build_source("return x.reshape(int(x.shape[0]), 2, 4)"))
    report = run_verification(cpu_batch, recipe, named_targets=False, narrow=False, job={"inputs": ("2..4x8",)})
    assert (report.routes[0].after.outcome.status, report.routes[0].skipped) == ("error", False)


def test_a_missing_exporter_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    outcome = compile_job(None, Job("recipe.py", "onnx-dynamo"), None, None)
    assert (outcome.failed, outcome.cause) == (True, "environment")
    assert "needs onnxscript" in outcome.message


@pytest.mark.parametrize(("targets", "named", "code"), [(("trace", "onnx"), False, 0), (("trace", "onnx"), True, 3)])
def test_a_route_that_the_toolchain_lacks_is_named(cpu_batch, monkeypatch, targets, named, code):
    monkeypatch.setattr(cpu_batch, "_environment", replace(cpu_batch.environment, absent=["script", "trace"]))
    report = run_verification(
        cpu_batch, write_source(build_source("return x * 2")), targets=targets, named_targets=named
    )
    assert (report.exit_code, [route.after.outcome.status for route in report.routes]) == (code, ["missing", "checked"])
    assert "Not available: trace, as this build of Torch-TensorRT" in render_report(report)
    assert "cannot capture" not in render_report(report)


@pytest.mark.parametrize(
    ("versions", "route", "precision", "reason"),
    [
        ((None, "8.6.2"), "onnx", "fp32", "TensorRT 8.6.2 is too old; verifying needs 10.0 or later"),
        ((None, "10.0.1"), "onnx", "fp16", ""),
        (("2.4.0", "10.1.0"), "dynamo", "fp32", "Torch-TensorRT 2.4.0 is too old; verifying needs 2.5 or later"),
        (("2.4.0", "10.1.0"), "onnx", "bf16", ""),
        (("2.10.0", "10.14.1"), "trace", "bf16", "Torch-TensorRT's TorchScript frontend has no bfloat16"),
        (("2.10.0", "10.14.1"), "script", "mixed", ""),
    ],
)
def test_old_compilers_are_rejected(versions, route, precision, reason):
    assert (
        Environment("3.12", "2.5.0a0+872d972e41.nv24.08", *versions).explain_unavailable_route(route, precision)
        == reason
    )


def test_an_old_pytorch_is_rejected(project, monkeypatch):
    write_source("Name: torch\nVersion: 2.4.1\n", "torch-2.4.1.dist-info/METADATA")
    monkeypatch.syspath_prepend(project)
    with pytest.raises(CodemodError, match=r"PyTorch 2\.4\.1 is too old; verifying needs 2\.5 or later"):
        Pool(1)
