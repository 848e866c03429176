from verifier_support import build_source, write_source

from trt_codemod.verifier.explanation import FailureExplainer
from trt_codemod.verifier.protocol.jobs import Job

DYNAMIC_INPUTS = "\n\ndef input_sets():\n    return [(torch.randn(2, 8),), (torch.randn(7, 8),)]\n"


def write_forward_recipe(forward, *, dynamic=False, **parts):
    return write_source(build_source(forward, **parts) + DYNAMIC_INPUTS * dynamic)


def diagnose_recipe(batch, recipe, route, *, localize=True, **settings):
    job = Job(str(recipe), route, latency=False, **settings)
    outcome = batch.compile_job(job)
    assert outcome.failed, outcome
    return FailureExplainer(batch).explain_failure(job, outcome, rewritten=False, localize=localize)


def list_blockers(diagnosis):
    """Return the cause and the source text of each blocker, in order."""
    return [(blocker.cause, blocker.code) for blocker in diagnosis.blockers]
