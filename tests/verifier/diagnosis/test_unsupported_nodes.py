"""Errors of the exporters, the ONNX parser, the builder and the dynamo converters."""

from dataclasses import replace

import pytest
from diagnosis_support import diagnose_recipe, list_blockers, write_forward_recipe

from trt_codemod.verifier.diagnosis.worker_client import DiagnosisClient
from trt_codemod.verifier.protocol.environment import parse_release
from trt_codemod.verifier.protocol.jobs import Job
from trt_codemod.verifier.protocol.submodels import Submodel

pytestmark = pytest.mark.usefixtures("project")

MIXER = """
class Mixer(torch.nn.Module):
    def forward(self, x):
        y = x.sin()
        y = torch.fft.fftn(y, dim=(0, 1)).real
        return y.relu()
"""


@pytest.mark.parametrize("route", ["onnx", "onnx-dynamo"])
def test_every_operator_that_the_exporter_lacks_is_reported(cpu_batch, route):
    top = "def smooth(x):\n    return torch.special.i0e(x)"
    forward = "y = smooth(x + 1)\ny = y * 2\nreturn torch.special.bessel_j0(y)"
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward, top=top), route)
    assert list_blockers(diagnosis) == [
        ("unsupported-operator", "return torch.special.i0e(x)"),
        ("unsupported-operator", "return torch.special.bessel_j0(y)"),
    ]
    assert (diagnosis.operator[-3:], diagnosis.within, diagnosis.compiles) == ("i0e", "smooth", 0)


@pytest.mark.parametrize("route", ["onnx", "onnx-dynamo"])
def test_every_node_that_the_parser_rejects_is_reported(cpu_batch, route):
    top = "def volume(x):\n    return torch.det(x[:, :3])"
    forward = "y = x * volume(x)\ny = y.relu()\nreturn y * torch.det(y[:, 3:6])"
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward, top=top), route)
    assert [code for _, code in list_blockers(diagnosis)] == [
        "return torch.det(x[:, :3])",
        "return y * torch.det(y[:, 3:6])",
    ]
    assert (diagnosis.cause, diagnosis.operator, diagnosis.compiles) == ("unsupported-operator", "Det", 0)


def test_a_converter_error_is_reported_inside_a_helper_function(cpu_batch):
    top = "def mark(y):\n    y = y.clone()\n    y[:, 1, :] = 1.0\n    return y"
    diagnosis = diagnose_recipe(
        cpu_batch, write_forward_recipe("y = x.view(3, 2, 4) * 2\nreturn mark(y) + 1", top=top), "dynamo"
    )
    assert (diagnosis.cause, diagnosis.code, diagnosis.within) == ("build-error", "y[:, 1, :] = 1.0", "mark")


@pytest.mark.parametrize("failing_index", [0, 9, 15])
def test_bisection_finds_an_error_that_needs_dynamic_sizes_in_few_compiles(cpu_batch, failing_index):
    lines = [f"y = y.sin() + {number}" for number in range(16)]
    # The result is needed only at the end, so a prefix must keep it.
    lines[failing_index] = "side = torch.nn.functional.adaptive_avg_pool1d(y.T[None], 3).sum()"
    forward = "\n".join(["y = x", *lines, "return y * side"])
    recipe = write_forward_recipe(forward, inputs="(torch.randn(6, 8),)", dynamic=True)
    job = Job(str(recipe), "onnx")
    client = DiagnosisClient(cpu_batch, job, cpu_batch.compile_job(job))
    prefix_end = client.bisect_prefix()
    assert recipe.read_text().splitlines()[prefix_end.stack[0].line - 1].strip() == lines[failing_index]
    assert client.compile_count <= 5


@pytest.mark.parametrize("route", ["dynamo", "onnx-dynamo"])
def test_a_prefix_that_ends_inside_a_submodule_can_be_exported(cpu_batch, route):
    job = Job(str(write_forward_recipe("return self.inner(x).cos()", top=MIXER, init="self.inner = Mixer()")), route)
    assert cpu_batch.compile_job(replace(job, submodel=Submodel(last_operator_index=0))).status == "checked"


def test_an_error_that_names_no_node_is_found_inside_a_submodule(cpu_batch):
    recipe = write_forward_recipe("return self.inner(x).cos()", top=MIXER, init="self.inner = Mixer()", dynamic=True)
    diagnosis = diagnose_recipe(cpu_batch, recipe, "dynamo")
    assert (diagnosis.code, diagnosis.within) == ("y = torch.fft.fftn(y, dim=(0, 1)).real", "Mixer.forward")
    assert diagnosis.compiles <= 3


def test_indices_that_a_negation_casts_to_float_get_a_valid_workaround(cpu_batch):
    forward, init = "return x + self.table(({}torch.arange(x.size(0))) + 9)", "self.table = nn.Embedding(10, 8)"
    recipe = write_forward_recipe(forward.format("-"), init=init, dynamic=True)
    if parse_release(cpu_batch.environment.torch_tensorrt) < (2, 14):
        assert "`0 - n`" in diagnose_recipe(cpu_batch, recipe, "dynamo").advice
    else:
        assert cpu_batch.compile_job(Job(str(recipe), "dynamo")).status == "checked"
    fixed_recipe = write_forward_recipe(forward.format("0 - "), init=init, dynamic=True)
    assert cpu_batch.compile_job(Job(str(fixed_recipe), "dynamo")).status == "checked"
