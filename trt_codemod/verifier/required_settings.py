"""Builds with upstream's defaults, and finds the fewest of the diagnosis settings that a failing model requires."""

from collections.abc import Callable
from dataclasses import replace

from trt_codemod.verifier.protocol.jobs import DIAGNOSIS_SETTINGS, Job, Outcome


def create_diagnosis_job(job: Job) -> Job:
    """Return `job` with the settings under which a failure is easiest to locate. The opset is unchanged."""
    return replace(
        job, diagnosis_settings=() if job.route.startswith("onnx") else _remove_key(DIAGNOSIS_SETTINGS, "opset")
    )


def confirm_build(job: Job, compile_job: Callable[[Job], Outcome]) -> tuple[Job, Outcome]:
    """Return the build nearest to upstream's defaults that passes, or else the failure to diagnose.

    A model that passes with the defaults takes one compile.
    """
    upstream_job = replace(job, diagnosis_settings=())
    upstream = compile_job(upstream_job)
    if not upstream.failed or not can_depend_on_settings(job, upstream):
        return upstream_job, upstream
    # The compilers' messages name the setting that some errors need.
    named = tuple(key for key in DIAGNOSIS_SETTINGS if key != "opset" and key in upstream.message)
    if named and not (outcome := compile_job(named_job := replace(job, diagnosis_settings=named))).failed:
        return named_job, outcome
    if job.route.startswith("onnx"):
        older_job = replace(job, diagnosis_settings=("opset",))
        if job.route == "onnx" and job.opset is None and not (outcome := compile_job(older_job)).failed:
            return older_job, outcome
        return upstream_job, upstream
    best_job = create_diagnosis_job(job)
    best = compile_job(best_job)
    if best.failed:
        return best_job, best
    required = tuple(key for key in best_job.diagnosis_settings if key in best.upstream)
    for key in required:
        if remaining := _remove_key(required, key):
            outcome = compile_job(smaller_job := replace(job, diagnosis_settings=remaining))
            if not outcome.failed:
                required, best_job, best = remaining, smaller_job, outcome
    return best_job, best


def can_depend_on_settings(job: Job, outcome: Outcome) -> bool:
    """Return whether the failed `outcome` may be different with other values of `DIAGNOSIS_SETTINGS`."""
    if outcome.step == "load" or outcome.status in ("missing", "timeout"):
        return False
    if outcome.cause not in ("", "noise"):
        return False
    return outcome.step != "capture" or (job.route == "onnx" and not outcome.suspects)


def _remove_key(keys: tuple[str, ...], removed: str) -> tuple[str, ...]:
    return tuple(key for key in keys if key != removed)
