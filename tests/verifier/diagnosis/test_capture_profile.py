"""A compile that exceeds its timeout is reported at the slowest line of the capture."""

from diagnosis_support import diagnose_recipe, list_blockers, write_forward_recipe

from trt_codemod.verifier.explanation import FailureExplainer
from trt_codemod.verifier.protocol.jobs import Job, Outcome

HELPER = """
import time

def settle(x):
    while torch.jit.is_tracing(): time.sleep(1)
    return x
"""


def test_a_non_terminating_capture_is_reported_at_its_line(cpu_batch, project):
    recipe = write_forward_recipe("x = x.relu()\nreturn settle(x) + 1", top=HELPER)
    cpu_batch.compile_job(Job(str(recipe), "script"))  # The original runs here, with the default timeout.
    diagnosis = diagnose_recipe(cpu_batch, recipe, "trace", timeout=6)
    assert list_blockers(diagnosis) == [("timeout", "while torch.jit.is_tracing(): time.sleep(1)")]
    assert diagnosis.within == "settle"
    assert len(diagnosis.blockers[0].stack) == 2
    assert "--timeout" in diagnosis.advice
    assert diagnosis.compiles == 0


def test_no_line_is_reported_for_a_timeout_in_the_compiler(cpu_batch, project):
    recipe = write_forward_recipe("time.sleep(0.3)\nreturn x + 1", top="import time")
    outcome = Outcome("timeout", "compile", "no result after 600 s")
    diagnosis = FailureExplainer(cpu_batch).explain_failure(Job(str(recipe), "trace"), outcome, rewritten=False)
    assert (diagnosis.cause, diagnosis.location) == ("timeout", None)
    assert "--timeout" in diagnosis.advice
