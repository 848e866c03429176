"""A recipe's acceptance test, `compare(expected, actual)`."""

import dataclasses

import pytest
import torch
from verifier_support import build_source, run_verification, write_source

from trt_codemod.cli.verify_report import render_report
from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.checks.acceptance import AcceptanceTest

pytestmark = pytest.mark.usefixtures("project")

REORDERED = """
boxes = x.flip(0) + {error} if torch.jit.is_tracing() else x + 0
return {{"boxes": boxes, "kind": "xyxy"}}
"""
MATCH_BOXES = """
def compare(expected, actual):
    assert actual["kind"] == "xyxy"
    distances = (expected["boxes"][:, None] - actual["boxes"]).abs().amax(2)
    return distances.amin(1).max() < 0.01
"""


@pytest.mark.parametrize(
    ("error", "job", "status"), [(0, {}, "checked"), (0.1, {}, "wrong"), (0, {"atol": 0.1}, "wrong")]
)
def test_compare_replaces_the_tolerance_unless_an_option_overrides_it(cpu_batch, error, job, status):
    recipe = write_source(build_source(REORDERED.format(error=error), top=MATCH_BOXES))
    report = run_verification(cpu_batch, recipe, targets=("onnx",), narrow=False, job=job)
    outcome = report.routes[0].after.outcome
    assert (outcome.status, outcome.custom_comparison) == (status, not job)
    assert ("tested by the recipe's compare()" in render_report(report)) == (not job)


@pytest.mark.parametrize(("limit", "cause"), [(3, ""), (0.01, "overflow")])
def test_compare_determines_whether_half_precision_is_accurate_enough(cpu_batch, limit, cause):
    top = f"def compare(expected, actual):\n    torch.testing.assert_close(actual, expected, rtol=0, atol={limit})"
    recipe = write_source(build_source("return (x * 3001).sin()", top=top))
    report = run_verification(cpu_batch, recipe, targets=("onnx",), narrow=False, job={"precision": "fp16"})
    assert (report.exit_code, report.routes[0].after.outcome.cause) == (int(bool(cause)), cause)


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("compare = 3", "`compare` must be a function"),
        ("def compare(actual): return True", r"must take the arguments \(expected, actual\)"),
        ("def compare(expected, actual): return False", "as both arguments, the recipe's `compare` returns False"),
        ("def compare(expected, actual): return actual['boxes']", "`compare` raises .*Error"),
        ("def compare(expected, actual): return 0.0", "returns 0.0; it must return True or False"),
        ("def compare(expected, actual): return expected == actual", r"tensor of shape \[3, 8\]"),
        ("def compare(expected, actual): torch.allclose(expected, actual)", "returns None for a wrong output too"),
    ],
)
def test_an_invalid_compare_is_a_usage_error(cpu_batch, definition, message):
    with pytest.raises(CodemodError, match=message):
        run_verification(cpu_batch, write_source(build_source("return x * 2", top=definition)), targets=())


def test_a_compare_that_accepts_everything_warns(cpu_batch):
    recipe = write_source(build_source("return x * 2", top="def compare(expected, actual): return True"))
    (warning,) = run_verification(cpu_batch, recipe, targets=()).warnings
    assert "accepts outputs in which every value is wrong" in warning


def test_compare_gets_copies_in_the_structure_and_dtypes_of_the_original():
    @dataclasses.dataclass
    class Detections:
        labels: torch.Tensor

    def compare_and_record_outputs(expected, actual):
        arguments.append(actual)
        expected[0].zero_()
        return True

    arguments, scores, labels = [], torch.ones(2), torch.tensor([7])
    test = AcceptanceTest("recipe.py", compare_and_record_outputs, (scores, scores, Detections(labels)))
    assert not test.describe_rejection([scores, scores, labels], [scores.half(), scores * 2, labels.int() + 1])
    ((first, second, detections),) = arguments
    assert (first.dtype, second.tolist(), scores.tolist()) == (torch.float32, [2, 2], [1, 1])
    assert (detections.labels.dtype, detections.labels.tolist()) == (torch.int64, [8])
