"""Sizes, branches and values that a trace or an export specializes."""

import pytest
from diagnosis_support import diagnose_recipe, list_blockers, write_forward_recipe

from trt_codemod.verifier.protocol.jobs import Job

pytestmark = pytest.mark.usefixtures("project")

EXPORTS = ["dynamo", "onnx-dynamo"]


@pytest.mark.parametrize("route", ["trace", "onnx", "dynamo"])
def test_every_line_that_specializes_a_size_is_reported_and_a_constant_axis_is_not(cpu_batch, route):
    top = "def rows(x):\n    return int(x.shape[0])"
    forward = """
        width = int(x.shape[1])
        y = x * rows(x) + width
        return y / len(x)
    """
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward, top=top, dynamic=True), route)
    assert list_blockers(diagnosis) == [("frozen-size", "return int(x.shape[0])"), ("frozen-size", "return y / len(x)")]
    assert (diagnosis.within, diagnosis.compiles) == ("rows", 0)
    assert [frame.line for frame in diagnosis.blockers[0].stack[1:]] == [diagnosis.blockers[1].location.line - 1]


@pytest.mark.parametrize("route", ["onnx", *EXPORTS])
def test_a_branch_on_a_size_is_reported_if_the_inputs_cover_both_branches(cpu_batch, route):
    forward = """
        if x.shape[0] > 100:
            x = x * 3
        if x.shape[0] > 5:
            x = x + 1
        return x.relu()
    """
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward, dynamic=True), route)
    assert list_blockers(diagnosis) == [("frozen-branch", "if x.shape[0] > 5:")]
    assert "keeps False" in diagnosis.blockers[0].message


@pytest.mark.parametrize("loop", ["for i in range(x.shape[0]):", "for i, _ in enumerate(x):"])
def test_a_loop_that_a_trace_unrolls_is_reported_and_traced_sizes_are_not(cpu_batch, loop):
    forward = f"""
        y = torch.zeros(x.shape[0], x.shape[1]) + x.reshape(x.shape[0], 2, -1).flatten(1)[: x.shape[0]]
        {loop}
            y = y + i
        return y
    """
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward, dynamic=True), "onnx")
    assert list_blockers(diagnosis) == [("frozen-size", loop)]
    assert "number of turns" in diagnosis.advice


def test_a_value_that_a_trace_freezes_is_distinguished_from_a_size(cpu_batch):
    forward = """
        peak = x.max().item()
        if x.sum() > 1e9:
            x = x * 2
        return x / peak
    """
    assert list_blockers(diagnose_recipe(cpu_batch, write_forward_recipe(forward), "trace")) == [
        ("frozen-value", "peak = x.max().item()")
    ]


@pytest.mark.parametrize("route", EXPORTS)
def test_one_pass_reports_every_data_dependent_branch(cpu_batch, route):
    top = "def checked(x):\n    if (x == 0).any():\n        raise ValueError\n    return x"
    forward = """
        y = checked(x).exp()
        if y.max() > 1000:
            y = y / 2
        return y * int(x.shape[0])
    """
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward, top=top, dynamic=True), route)
    assert list_blockers(diagnosis) == [
        ("data-dependent-branch", "if (x == 0).any():"),
        ("data-dependent-branch", "if y.max() > 1000:"),
        ("frozen-size", "return y * int(x.shape[0])"),
    ]


def test_a_data_dependent_size_is_reported_at_its_origin(cpu_batch):
    forward = """
        count = (x[:, 0] > -9).sum().item()
        y = x + 1
        return sum(y[i] for i in range(count))
    """
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward), "dynamo")
    assert (diagnosis.cause, diagnosis.code) == ("data-dependent-size", "count = (x[:, 0] > -9).sum().item()")


def test_a_branch_that_the_export_never_takes_is_no_blocker(cpu_batch):
    forward = """
        if not torch.compiler.is_compiling() and x.isnan().any():
            raise ValueError
        return x * len(x)
    """
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward, dynamic=True), "dynamo")
    assert list_blockers(diagnosis) == [("frozen-size", "return x * len(x)")]


def test_a_size_that_an_operator_specializes_is_reported_at_the_call_site(cpu_batch):
    forward = """
        y = x.relu()
        y = torch.stack(y.unbind(0)[::-1])
        return y * 2
    """
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward, dynamic=True), "dynamo")
    assert (diagnosis.cause, diagnosis.code) == ("frozen-size", "y = torch.stack(y.unbind(0)[::-1])")


@pytest.mark.parametrize(("layer", "route"), [("LSTM", "dynamo"), ("GRU", "dynamo"), ("RNN", "onnx-dynamo")])
def test_an_unrolled_recurrent_layer_gets_a_suggested_route_that_preserves_it(cpu_batch, layer, route):
    recipe = write_forward_recipe(
        "return self.rnn(x[:, None])[0]", init=f"self.rnn = torch.nn.{layer}(8, 4)", dynamic=True
    )
    diagnosis = diagnose_recipe(cpu_batch, recipe, route)
    assert (list_blockers(diagnosis), diagnosis.compiles) == ([("frozen-size", "return self.rnn(x[:, None])[0]")], 0)
    assert "--target onnx --exporter torchscript" in diagnosis.advice
    assert cpu_batch.compile_job(Job(str(recipe), "onnx")).status == "checked"
