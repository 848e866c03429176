"""The user's opset and settings, the dynamo route without a GPU, and the files that `--save` writes."""

import json
from pathlib import Path

import onnx
import pytest
import torch
from torch.onnx._constants import ONNX_DEFAULT_OPSET
from verifier_support import (
    SAVED_MODEL,
    build_source,
    find_line_number,
    read_documented_code,
    run_verification,
    write_source,
)

from trt_codemod.cli.verify_report import format_verdict, render_report
from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.process.executor import Batch
from trt_codemod.verifier.protocol.jobs import Job

pytestmark = pytest.mark.usefixtures("project")

LINEAR = build_source("return self.linear(x).relu()", init="self.linear = nn.Linear(8, 8)")


def get_outcomes(report):
    return [route.after.outcome for route in report.routes]


def test_dynamo_fails_on_a_build_error_without_a_gpu(cpu_batch):
    text = build_source("s = x.clone()\ns[:, 1, :] = 1.0\nreturn s", inputs="torch.randn(2, 5, 4)")
    report = run_verification(cpu_batch, write_source(text), targets=("dynamo",), narrow=False)
    (outcome,) = get_outcomes(report)
    assert (report.exit_code, outcome.status, outcome.step) == (1, "error", "check")


def test_dynamo_lists_fallback_operators_without_a_gpu(cpu_batch):
    recipe = write_source(build_source("y = x * 2\ny = y.cummax(1)[0]\nreturn y + 1"))
    (outcome,) = get_outcomes(run_verification(cpu_batch, recipe, targets=("dynamo",)))
    assert (outcome.status, outcome.engines) == ("checked", 2)
    assert [(operator.name, operator.location.line) for operator in outcome.left] == [
        ("aten::cummax", find_line_number(recipe, "cummax"))
    ]


def test_a_model_that_passes_with_upstreams_defaults_is_built_with_them_once(cpu_batch, monkeypatch):
    jobs, compile_job = [], cpu_batch.compile_job
    monkeypatch.setattr(cpu_batch, "compile_job", lambda job: jobs.append(job) or compile_job(job))
    recipe = write_source(build_source("return (x.relu().sin() * 2 + x).cos().exp()"))
    report = run_verification(cpu_batch, recipe, targets=("dynamo", "onnx"))
    assert (report.exit_code, report.required_settings, len(jobs)) == (0, {}, 2)
    assert [outcome.settings for outcome in get_outcomes(report)] == [{}, {"opset": ONNX_DEFAULT_OPSET}]


def test_the_verdict_names_the_block_size_that_a_small_model_needs(cpu_batch):
    report = run_verification(cpu_batch, write_source(LINEAR), targets=("dynamo",))
    assert (report.exit_code, report.to_json()["required_settings"]) == (0, {"dynamo": {"min_block_size": 1}})
    assert "On dynamo your build needs min_block_size=1." in format_verdict(report)
    explicit = run_verification(cpu_batch, "recipe.py", targets=("dynamo",), job={"settings": (("min_block_size", 1),)})
    assert (explicit.exit_code, explicit.required_settings) == (0, {})


def test_only_the_settings_that_the_model_needs_are_named(cpu_batch):
    forward = "return ((x * self.scale).relu().sin() * 2 + x).cos().exp().float()"
    recipe = write_source(build_source(forward, init="self.scale = nn.Parameter(torch.randn(8).double())"))
    report = run_verification(cpu_batch, recipe, targets=("dynamo",))
    expected = {"dynamo": {"truncate_double": True}}
    assert (report.exit_code, report.required_settings) == (0, expected), render_report(report)


def test_a_parameter_with_the_name_of_a_builtin_retains_its_range(cpu_batch):
    recipe = write_source(build_source("return input * scale[:, None]", parameters="input, scale"))
    report = run_verification(cpu_batch, recipe, targets=("dynamo",), job={"inputs": ("2..6x8", "2..6")})
    assert report.exit_code == 0, render_report(report)
    assert ("named `input`" in render_report(report)) == report.environment.torch_tensorrt.startswith("2.14")


def test_a_job_defaults_to_the_settings_under_which_profiles_are_measured(cpu_batch):
    settings = [cpu_batch.compile_job(Job(str(write_source(LINEAR)), route)).settings for route in ("dynamo", "onnx")]
    assert settings == [{"min_block_size": 1, "disable_tf32": True, "truncate_double": True}, {"opset": 17}]


STANDARD_TENSORRT = """
from trt_codemod.verifier.routes import backend_imports

library = backend_imports.import_tensorrt()
backend_imports.import_tensorrt, backend_imports.is_rtx = lambda: library, lambda: False
"""


def test_the_verdict_names_the_stages_that_standard_tensorrt_cannot_run_without_a_gpu():
    """The recipe replaces `is_rtx` in the worker processes, so this test uses a separate batch."""
    recipe = write_source(build_source("return x.relu() * 2", top=STANDARD_TENSORRT))
    with Batch(1, cpu=True) as batch:
        report = run_verification(batch, recipe, targets=("trace", "dynamo", "onnx"))
    frontend, parser = ["converters", "builder", "engine"], ["parser", "builder", "engine"]
    assert report.to_json()["stages_not_run"] == {"trace": frontend, "dynamo": frontend, "onnx": parser}, render_report(
        report
    )
    assert "Stages not run on trace, dynamo: converters, builder, engine." in format_verdict(report)
    assert "Stages not run on onnx: parser, builder, engine." in format_verdict(report)


@pytest.mark.parametrize(
    ("setting", "status", "left"),
    [
        (("min_block_size", 5), "no-engine", ["aten::linear", "aten::relu"]),
        (("torch_executed_ops", "torch.ops.aten.relu.default"), "checked", ["aten::relu"]),
    ],
)
def test_a_setting_is_passed_to_torch_tensorrt(cpu_batch, setting, status, left):
    (outcome,) = get_outcomes(
        run_verification(
            cpu_batch, write_source(LINEAR), targets=("dynamo",), job={"settings": (setting,)}, narrow=False
        )
    )
    assert (outcome.status, [operator.name for operator in outcome.left]) == (status, left)


def test_a_setting_is_passed_to_the_builder(cpu_batch):
    settings = (("optimization_level", 1), ("profiling_verbosity", "detailed"), ("min_block_size", 2), ("tf32", False))
    report = run_verification(cpu_batch, write_source(LINEAR), targets=("onnx",), job={"settings": settings})
    assert (report.exit_code, report.warnings[0]) == (0, "the setting min_block_size has no effect on onnx")
    # The builder rejects these two flags together. Standard TensorRT does not get that far without a GPU.
    conflicting = {"settings": (("refit", True), ("refit_identical", True))}
    rejected = run_verification(cpu_batch, "recipe.py", targets=("onnx",), job=conflicting, narrow=False)
    assert rejected.exit_code == int(rejected.environment.rtx)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"settings": (("min_blok_size", 3),)}, "unknown setting 'min_blok_size'.*did you mean 'min_block_size'"),
        ({"settings": (("min_block_size", "few"),)}, "min_block_size takes a whole number on dynamo, not 'few'"),
        ({"settings": (("disable_tf32", 1),)}, "disable_tf32 takes true or false"),
        ({"settings": (("profiling_verbosity", "all"),)}, "takes one of .*detailed"),
        ({"settings": (("autocast_low_precision_type", "small"),)}, "takes a dtype"),
        ({"opset": 99}, "there is no opset 99"),
    ],
)
def test_an_invalid_setting_is_a_usage_error(cpu_batch, job, message):
    with pytest.raises(CodemodError, match=message):
        run_verification(cpu_batch, write_source(LINEAR), targets=("dynamo", "onnx"), job=job)


def test_the_onnx_file_is_saved_with_its_opset_names_and_record(cpu_batch, project):
    text = build_source(
        'return {"logits": image * batch["scale"] + mask, "both": (image, mask * 2)}',
        parameters="image, batch, *, mask",
        inputs="sized(3)",
    )
    text += 'sized = lambda n: (torch.randn(n, 8), {"scale": torch.randn(8)})\ninput_sets = lambda: [sized(2)]\n'
    text += "keyword_inputs = lambda: dict(mask=torch.randn(8))\n"
    write_source("", "out/recipe.onnx.fp32.engine")
    job = {"opset": 18, "save": project / "out"}
    report = run_verification(
        cpu_batch, write_source(text), targets=("onnx",), exporters=("onnx", "onnx-dynamo"), job=job
    )
    assert (report.exit_code, report.warnings) == (0, [])
    names = {f"recipe.{route}.fp32.{kind}" for route in ("onnx", "onnx-dynamo") for kind in ("onnx", "json")}
    assert {path.name for path in Path("out").iterdir()} == names, "the engine of an earlier run is gone"
    for outcome in get_outcomes(report):
        model, record = onnx.load(outcome.saved), json.loads(Path(outcome.files[-1]).read_text())
        assert [value.name for value in model.graph.input] == ["image", "batch_scale", "mask"]
        assert [value.name for value in model.graph.output] == record["outputs"] == ["logits", "both_0", "both_1"]
        assert model.opset_import[0].version == record["settings"]["opset"] == 18
        assert record["inputs"][0] == {"name": "image", "dtype": "float32", "min": [2, 8], "opt": [3, 8], "max": [3, 8]}
        assert (record["ran_on_tensorrt"], record["versions"]["torch"]) == (False, torch.__version__)


def test_a_route_that_fails_saves_nothing(cpu_batch, project):
    recipe = write_source(build_source("return x + float(x[0, 0])"))
    assert (
        run_verification(cpu_batch, recipe, targets=("onnx",), job={"save": project / "out"}, narrow=False).exit_code
        == 1
    )
    assert list(Path("out").iterdir()) == []


def test_the_documented_lines_load_the_onnx_file(cpu_batch, project):
    assert (
        run_verification(
            cpu_batch, write_source(SAVED_MODEL), targets=("onnx",), job={"save": project / "engines"}
        ).exit_code
        == 0
    )
    scope = {"x": torch.randn(2, 8)}
    exec(read_documented_code(".onnx.fp32.onnx"), scope)
    torch.testing.assert_close(torch.as_tensor(scope["output"]), scope["x"].relu() * 2 + 1)
