"""Models that have state between calls."""

import onnx
import pytest
from verifier_support import build_source, run_verification, write_source

from trt_codemod.verifier.protocol.jobs import Job

pytestmark = pytest.mark.usefixtures("project")

CACHE = build_source(
    "self.cache[:, at] = x\nreturn self.cache.sum(1)",
    init='self.register_buffer("cache", torch.zeros(2, 32, 8))',
    top="import itertools\npositions = itertools.count()",
    parameters="x, at",
    inputs="torch.randn(2, 1, 8), torch.tensor([next(positions)])",
)


def get_outcome(report):
    (route,) = report.routes
    return route.after.outcome


def test_onnx_fails_at_the_first_call_that_needs_the_cache(cpu_batch):
    report = run_verification(cpu_batch, write_source(CACHE), targets=("onnx",))
    outcome = get_outcome(report)
    assert (report.exit_code, outcome.status, outcome.cause, outcome.input_set) == (1, "wrong", "state", 1)
    assert report.routes[0].after.blame.fault == "state"
    assert "in and out" in report.routes[0].after.blame.advice


def test_dynamo_fails_where_lowering_drops_the_write(cpu_batch):
    if not cpu_batch.environment.torch_tensorrt.startswith("2.11."):
        pytest.skip("later releases preserve a buffer that is written")
    text = build_source(
        "self.total += x\nreturn self.total * 2", init='self.register_buffer("total", torch.zeros(3, 8))'
    )
    outcome = get_outcome(run_verification(cpu_batch, write_source(text), targets=("dynamo",), narrow=False))
    assert (outcome.status, outcome.step, outcome.cause) == ("wrong", "check", "state")


def test_state_that_affects_outputs_only_after_many_calls_is_detected(cpu_batch):
    recipe = write_source(
        build_source("self.calls += 1\nreturn x * (2 if self.calls > 9 else 1)", init="self.calls = 0")
    )
    outcome = get_outcome(run_verification(cpu_batch, recipe, narrow=False))
    assert (outcome.status, outcome.cause, outcome.input_set) == ("wrong", "state", 9)


def test_a_drift_below_the_tolerance_still_fails_on_onnx(cpu_batch):
    text = build_source(
        "self.mean.add_(x.abs() * 1e-4)\nreturn x + self.mean", init='self.register_buffer("mean", torch.zeros(3, 8))'
    )
    report = run_verification(cpu_batch, write_source(text), targets=("onnx",), narrow=False)
    assert (report.exit_code, get_outcome(report).cause) == (1, "state")
    assert "self.mean, with no clear effect" in report.warnings[0]


@pytest.mark.parametrize(
    ("top", "init", "forward"),
    [
        ("", "self.total = nn.Parameter(torch.zeros(8))", "self.total.add_(x[0])\nreturn x + self.total"),
        ("seen = []", "pass", "seen.append(1)\nreturn x * len(seen)"),
    ],
    ids=["parameter", "global"],
)
def test_state_outside_the_buffers_is_not_measured_as_noise(cpu_batch, top, init, forward):
    report = run_verification(
        cpu_batch, write_source(build_source(forward, init=init, top=top)), targets=("onnx",), narrow=False
    )
    assert (report.exit_code, get_outcome(report).cause) == (1, "state")


def test_a_cache_that_each_call_overwrites_passes_and_is_exported_in_its_initial_state(cpu_batch, project):
    text = build_source(
        "self.keys[:3] = x\nreturn self.keys.sum(0)", init='self.register_buffer("keys", torch.ones(5, 8))'
    )
    report = run_verification(cpu_batch, write_source(text), targets=("onnx",), job={"save": project / "saved"})
    assert (report.exit_code, report.calls) == (0, 4)
    (keys,) = [
        initializer
        for initializer in onnx.load(get_outcome(report).saved).graph.initializer
        if initializer.name.endswith("keys")
    ]
    assert (onnx.numpy_helper.to_array(keys) == 1).all()


def test_an_attribute_that_is_moved_and_then_written_exports_as_it_does_on_a_gpu(cpu_batch):
    forward = "self.keys = self.keys.to(x)\nself.keys[:3] = x\nreturn self.keys[:3] * 2"
    report = run_verification(
        cpu_batch, write_source(build_source(forward, init="self.keys = torch.zeros(5, 8)")), targets=("dynamo",)
    )
    assert report.exit_code == 0, report


def test_state_that_is_passed_in_and_out_passes(cpu_batch):
    text = build_source(
        "total = total + x\nreturn total * 2, total", parameters="x, total", inputs="*torch.randn(2, 3, 8),"
    )
    report = run_verification(cpu_batch, write_source(text), targets=("onnx",))
    assert (report.exit_code, report.calls) == (0, 2)


def test_the_call_sequence_stops_when_a_cache_is_full(cpu_batch):
    init = 'self.register_buffer("cache", torch.zeros(3, 3, 8))\nself.at = 0'
    recipe = write_source(build_source("self.cache[self.at] = x\nself.at += 1\nreturn self.cache.sum(0)", init=init))
    reference = cpu_batch.get_reference(Job(str(recipe)))
    assert (reference.call_count, reference.stateful_call_indices, sorted(reference.state)) == (
        3,
        [1, 2],
        ["self.at", "self.cache"],
    )
