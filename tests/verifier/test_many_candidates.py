"""`Verification` as a search uses it, and `trt_codemod.verify`."""

import json

import pytest
from verifier_support import build_edited_versions, build_source, write_source

import trt_codemod
from trt_codemod.cli.verify_report import render_report
from trt_codemod.config.options import Options
from trt_codemod.verifier.checks.eager import ReferenceRecord
from trt_codemod.verifier.protocol.jobs import Job
from trt_codemod.verifier.request import Request
from trt_codemod.verifier.sources.versions import build_versions_from_texts
from trt_codemod.verifier.verification import Verification

pytestmark = pytest.mark.usefixtures("project")


def test_candidates_share_one_run_of_the_original_and_no_source_is_compiled_twice(cpu_batch, monkeypatch):
    recipe = write_source(build_source("return x + float(x[0, 0])", top='PRECISION = "fp16"'))
    tasks, call = [], cpu_batch.run_task
    monkeypatch.setattr(
        cpu_batch, "run_task", lambda task, *rest: tasks.append(task.split(".")[-1]) or call(task, *rest)
    )
    verification = Verification(cpu_batch, Request(Job(str(recipe), inputs=("2..3x8",)), cpu=True))
    assert (verification.options.precision, verification.options.dynamic) == ("fp16", True)
    candidates = [
        build_edited_versions(recipe, ("float(x[0, 0])", text)) for text in ("float(x[0][0])", "x[0, 0]", "x[0, 1]")
    ]
    assert [bool(verification.compare_eager_outputs(candidate).mismatch) for candidate in candidates] == [
        False,
        False,
        True,
    ]
    for _ in range(2):
        assert [verification.compile_route("trace", candidate).status for candidate in candidates[:2]] == [
            "wrong",
            "checked",
        ]
    assert (tasks.count("record_original"), tasks.count("compile_job")) == (1, 2)


def test_another_seed_generates_new_inputs(cpu_batch):
    recipe = write_source(build_source("return x * 2"))
    verification = Verification(cpu_batch, Request(Job(str(recipe), inputs=("1..60x8",)), cpu=True))
    tested_sizes = [len(call.args[0]) for call in ReferenceRecord.load_file(verification.reference).calls]
    overfitted = build_edited_versions(recipe, ("x * 2", f"x * 2 if len(x) in {tested_sizes} else x"))
    assert verification.compare_eager_outputs(overfitted).mismatch == ""
    assert "differs" in verification.replace_job_fields(seed=1).compare_eager_outputs(overfitted).mismatch


def test_a_candidate_may_import_a_file_that_is_not_on_disk(cpu_batch, project):
    recipe = write_source(build_source("return x * 2"))
    text = recipe.read_text().replace("x * 2", "twice(x)").replace("import nn", "import nn\nfrom doubling import twice")
    versions = build_versions_from_texts({recipe: text, project / "doubling.py": "def twice(x):\n    return x + x\n"})
    request = Request(Job(str(recipe)), options=Options(targets=("script", "trace")), cpu=True)
    report = Verification(cpu_batch, request).build_report(versions)
    assert (report.verdict, report.edits, report.never_ran) == ("passed-on-cpu", 1, []), render_report(report)
    assert list(project.iterdir()) == [recipe]


def test_the_python_function_reads_the_configuration_and_returns_a_report():
    write_source(build_source("return x.relu() * 2"))
    write_source(
        '[tool.trt-codemod]\nopset = 13\nprecision = "fp16"\nsettings = {optimization_level = 1}\n', "pyproject.toml"
    )
    report = trt_codemod.verify("recipe.py", cpu=True, target="onnx", exporter="torchscript", settings={"tf32": False})
    data = json.loads(json.dumps(report.to_json()))
    assert (data["version"], data["verdict"], data["precision"], report.exit_code) == (1, "passed-on-cpu", "fp16", 0)
    assert data["routes"][0]["after"]["outcome"]["settings"] == {"optimization_level": 1, "tf32": False, "opset": 13}


@pytest.mark.parametrize(
    ("choices", "error", "message"),
    [
        ({"exporter": "legacy"}, trt_codemod.CodemodError, "unknown exporter 'legacy'"),
        ({"precision": "fp8"}, trt_codemod.CodemodError, "fp8"),
        ({"jobs": 0}, trt_codemod.CodemodError, "more than 0"),
        ({"targets": "onnx"}, TypeError, "unexpected keyword argument 'targets'"),
    ],
)
def test_the_python_function_rejects_invalid_arguments(choices, error, message):
    with pytest.raises(error, match=message):
        trt_codemod.verify(write_source(build_source("return x")), **choices)
