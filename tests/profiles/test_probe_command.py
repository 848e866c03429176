import glob
from pathlib import Path

import pytest
from profile_support import RIGHT, WRONG, build_measurement, build_results, invoke_cli, save_profile

from trt_codemod.codemods import RULES
from trt_codemod.codemods.emit.registry import TARGET_SELECTIONS
from trt_codemod.profiles.samples import get_sample_path
from trt_codemod.profiles.serialization import read_profile
from trt_codemod.verifier.probe.runner import NoTensorRT, measure_samples
from trt_codemod.verifier.probe.samples import Sample, compile_samples
from trt_codemod.verifier.process.executor import Batch
from trt_codemod.verifier.protocol.jobs import Outcome


@pytest.fixture(scope="module")
def cpu_batch():
    with Batch(1, cpu=True, reuse=True) as batch:
        yield batch


def test_each_selection_of_targets_has_one_variant():
    sample = Sample.from_rule(RULES["index-add"])
    assert len(sample.variants) == 4  # with the code for dynamo, for ONNX, for both and for neither
    assert sorted(targets for selections in sample.variants.values() for targets in selections) == sorted(
        TARGET_SELECTIONS
    )
    assert len(Sample.from_rule(RULES["int-remainder"]).variants) == 1


def test_only_conclusive_compiler_results_are_recorded(cpu_batch):
    sample = Sample.from_rule(RULES["branch-binding"])
    compile_samples(cpu_batch, [sample], ["script"])
    assert sorted(outcome.status for outcome in sample.outcomes.values()) == ["checked", "error"]
    measured = sample.build_measurement()
    assert measured.before["script"].status == "error"
    assert measured.fix_variants[0].after == {}, "with no GPU nothing is known to be right"
    assert sample.list_warnings() == list(sample.describe_failures()) == []


def test_only_code_without_a_current_result_is_compiled(cpu_batch):
    recorded = build_measurement("branch-binding", build_results(script=WRONG))
    sample = Sample.from_rule(RULES["branch-binding"])
    sample.reuse_results(recorded)
    compile_samples(cpu_batch, [sample], ["script"])
    assert (sample.outcomes, sample.build_measurement()) == ({}, recorded)

    sample.reuse_results(
        recorded._replace(fix_variants=tuple(variant._replace(digest="stale") for variant in recorded.fix_variants))
    )
    compile_samples(cpu_batch, [sample], ["script"])
    assert list(sample.outcomes) == [(source, "script") for source in sample.variants]
    assert (sample.build_measurement().before, sample.build_measurement().fix_variants[0].after) == (
        recorded.before,
        {},
    )
    sample.outcomes = dict.fromkeys(sample.outcomes, Outcome(status="right", engines=1))
    assert sample.build_measurement().fix_variants[0].after == {"script": RIGHT}

    sample.reuse_results(recorded._replace(digest="stale"))
    assert sample.list_pending_sources("script") == [sample.source, *sample.variants]


class FailingBuilds:
    """A real batch whose builds fail on some routes from some compile on, as when the GPU's memory fills."""

    def __init__(self, batch, routes, passing_run_count):
        self.batch, self.routes, self.passing_run_count = batch, routes, passing_run_count

    def run_jobs(self, jobs):
        self.passing_run_count -= 1
        full = Outcome(step="compile", message="the engine build failed")
        for job, outcome in self.batch.run_jobs(jobs):
            yield job, full if self.passing_run_count < 0 and job.route in self.routes else outcome


@pytest.mark.parametrize(("passing_run_count", "reason"), [(0, "a trivial model fails"), (1, "failed after them")])
def test_nothing_is_recorded_for_a_route_whose_control_fails(cpu_batch, passing_run_count, reason):
    sample = Sample.from_rule(RULES["branch-binding"])
    failing_routes = measure_samples(
        FailingBuilds(cpu_batch, ["onnx"], passing_run_count), [sample], ["script", "onnx"]
    )
    assert list(failing_routes) == ["onnx"]
    assert reason in failing_routes["onnx"]
    assert list(sample.build_measurement().before) == ["script"]
    with pytest.raises(NoTensorRT, match=r"no profile was written\. onnx: .*the engine build failed"):
        measure_samples(FailingBuilds(cpu_batch, ["onnx"], passing_run_count), [sample], ["onnx"])


def test_without_a_gpu_the_existing_profile_is_unchanged(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    earlier = Path(save_profile({})).read_bytes()
    result = invoke_cli("probe", "--select", "chunk", "--target", "script", "--output", "profile.json")
    assert result.exit_code == 3
    (line,) = result.stderr.splitlines()
    assert "needs an NVIDIA GPU" in line
    assert Path("profile.json").read_bytes() == earlier


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--select", "chunks"], "did you mean 'chunk'?"),
        (["--target", "tflite"], "unknown target"),
        (["--output", "missing/profile.json"], "no such directory"),
        (["--output", "notes.json"], "to replace it, delete it first"),
    ],
)
def test_invalid_arguments_fail_before_any_work(arguments, cause):
    Path("notes.json").write_text('{"mine": 1}')
    result = invoke_cli("probe", *arguments)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert Path("notes.json").read_text() == '{"mine": 1}'


@pytest.mark.gpu
@pytest.mark.skipif(not glob.glob("/dev/nvidia[0-9]*") + glob.glob("/dev/dxg"), reason="needs an NVIDIA GPU")
def test_a_measured_profile_configures_check():
    result = invoke_cli("probe", "--select", "branch-binding", "--target", "script")
    assert result.exit_code == 0, result.output
    assert "error -> right" in result.stdout
    assert invoke_cli("probe", "--select", "branch-binding", "--target", "dynamo").exit_code == 0
    measured = read_profile(Path("trt-profile.json")).rules["branch-binding"]
    assert {route: entry.label for route, entry in measured.before.items()} == {"script": "error", "dynamo": "right"}
    assert "/" not in Path("trt-profile.json").read_text()
    sample = get_sample_path(RULES["branch-binding"])
    assert invoke_cli("check", sample, "--profile", "trt-profile.json").exit_code == 1
    assert invoke_cli("check", sample, "--profile", "trt-profile.json", "--target", "dynamo").exit_code == 0
