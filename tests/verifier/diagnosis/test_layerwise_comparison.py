"""Wrong results. ONNX Runtime replaces the engine, with bugs that the TorchScript exporter really has."""

import pytest
from diagnosis_support import diagnose_recipe, list_blockers, write_forward_recipe

from trt_codemod.verifier.diagnosis.worker.instrumentation.intermediate_outputs import MAX_INTERMEDIATE_OUTPUTS

pytestmark = pytest.mark.usefixtures("project")

PHASE = "torch.atan2(y.relu(), y.relu())"
"""The exporter divides, which gives NaN for 0 / 0."""
QUOTIENT = "(-y.shape[1] - 7 * (-y.shape[1] // 7))"
"""The exporter rounds a negative quotient towards zero."""


def test_two_mismatches_are_found_with_one_compile_and_their_consumers_are_not_reported(cpu_batch):
    forward = f"""
        y = x * 2
        y = y + {QUOTIENT}
        y = (y - y.mean() * 0.9).tanh()
        scratch = torch.empty_like(y)
        scratch[:] = y
        y = {PHASE} + scratch
        return y * 3
    """
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward), "onnx")
    assert list_blockers(diagnosis) == [
        ("wrong-result", f"y = y + {QUOTIENT}"),
        ("wrong-result", f"y = {PHASE} + scratch"),
    ]
    assert (diagnosis.blockers[1].operator, diagnosis.compiles) == ("aten::atan2", 1)


def test_a_mismatch_that_occurs_only_at_another_size_is_found(cpu_batch):
    line = "y = y + (4 - y.shape[0]) // 2"
    diagnosis = diagnose_recipe(
        cpu_batch, write_forward_recipe(f"y = x.sin()\n{line}\nreturn y.cos()", dynamic=True), "onnx"
    )
    assert (list_blockers(diagnosis), diagnosis.compiles) == ([("wrong-result", line)], 1)


def test_a_mismatch_deep_in_a_long_model_takes_a_second_compile_at_most(cpu_batch):
    forward = f"""
        y = x
        for layer in range({MAX_INTERMEDIATE_OUTPUTS}):
            side = y + (-y.shape[1] // (7 if layer == 101 else 8) + (3 if layer == 101 else 2))
            y = y.flip(0)
            y = side.flip(0) - y + y
            y = y - 1
        return y
    """
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward), "onnx")
    assert diagnosis.code.startswith("side = y +")
    assert diagnosis.compiles <= 2


def test_a_write_through_a_view_that_is_lost_is_reported(cpu_batch):
    forward = "y = x * 2\ny.view(-1).mul_(3)\nz = y.sin()\nreturn z + 1"
    assert list_blockers(diagnose_recipe(cpu_batch, write_forward_recipe(forward), "onnx")) == [
        ("wrong-result", "y.view(-1).mul_(3)")
    ]


def test_without_localization_nothing_is_compiled(cpu_batch):
    diagnosis = diagnose_recipe(
        cpu_batch, write_forward_recipe(f"y = x * 2\nreturn y + {QUOTIENT}"), "onnx", localize=False
    )
    assert (diagnosis.location, diagnosis.cause, diagnosis.compiles) == (None, "wrong-result", 0)
