"""Converts an exception to an outcome, and finds the source lines of errors and fallback operators."""

import contextlib
import traceback
from dataclasses import replace

from trt_codemod.verifier.checks.noise import compute_outputs
from trt_codemod.verifier.diagnosis.worker.detectors.unscriptable_attributes import find_unscriptable_attribute
from trt_codemod.verifier.diagnosis.worker.detectors.unsupported_nodes import find_failing_node
from trt_codemod.verifier.model.coverage import OperatorLog, record_callers
from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.model.state import Snapshot
from trt_codemod.verifier.protocol.jobs import Location, Outcome
from trt_codemod.verifier.protocol.messages import (
    describe_exception,
    find_logged_errors,
    get_exception_frames,
    is_model_code,
    parse_locations,
    parse_model_frames,
    parse_operator_name,
    summarise_message,
)
from trt_codemod.verifier.routes.interface import Compiler


def record_exception(outcome: Outcome, error: BaseException, output: str) -> None:
    """Record `error` in `outcome` without running the model. `output` was printed during the failed stage."""
    logged = find_logged_errors(output)
    outcome.status, outcome.message = "error", describe_exception(error)
    if logged and outcome.step != "capture" and "the parser refuses" not in outcome.message:
        outcome.message = f"{summarise_message(outcome.message, 120).rstrip('.')}: {summarise_message(logged[0])}"
    outcome.detail = "".join(traceback.format_exception(error))[-6000:] + "\n".join(logged)[:2000]
    text = _get_error_text(error, output)
    outcome.frames = get_exception_frames(error) or parse_model_frames(text)
    outcome.operator = parse_operator_name(outcome.message) or parse_operator_name(text)
    if (node := find_failing_node(error)) and (node[1] or not outcome.frames):
        outcome.operator, outcome.frames = node[0] or outcome.operator, outcome.frames or list(node[1])
    if not outcome.frames and (attribute := find_unscriptable_attribute(error)):
        outcome.message, outcome.frames = f"`{attribute[0]}` does not script: {outcome.message}", [attribute[1]]


def locate_error(
    outcome: Outcome, error: BaseException, output: str, compiler: Compiler, initial_state: Snapshot
) -> None:
    """Get the failing operator from `compiler`, and run the model to find the callers of its line."""
    text = _get_error_text(error, output)
    # After a CUDA error nothing can run, so the failure is reported without a line.
    with contextlib.suppress(Exception):
        location = next(iter(parse_locations(text)), None)
        if operator := compiler.find_failing_operator(text):
            outcome.operator, location = operator.name, operator.location
            outcome.frames = [location] if location and is_model_code(location.path) else []
        if location is not None and len(outcome.frames) < 2:
            outcome.frames = _find_callers({location}, compiler.wrapper, initial_state).get(location, outcome.frames)


def locate_fallback_operators(outcome: Outcome, compiler: Compiler, initial_state: Snapshot) -> None:
    """Move the location of each fallback operator to the innermost line of the model that calls it."""
    fallbacks, wrapper = outcome.left, compiler.wrapper
    library_locations = {op.location for op in fallbacks if op.location and not is_model_code(op.location.path)}
    with contextlib.suppress(Exception):
        callers = _find_callers(library_locations, wrapper, initial_state)
        for index, op in enumerate(fallbacks):
            if op.location in library_locations:
                fallbacks[index] = replace(op, location=next(iter(callers.get(op.location, ())), None))
        if fallbacks and compiler.job.route == "dynamo":  # Export may keep only the frames of `forward` methods.
            with OperatorLog() as log:
                compute_outputs(wrapper.model, wrapper.calls[:1])
            fallbacks[:] = [
                replace(op, location=op.location and log.pop_location(op.name, op.location)) for op in fallbacks
            ]


def _get_error_text(error: BaseException, output: str) -> str:
    return "\n".join([str(error), *find_logged_errors(output)[:1]])


def _find_callers(
    locations: set[Location], wrapper: ExportWrapper, initial_state: Snapshot
) -> dict[Location, list[Location]]:
    initial_state.restore_state()
    return record_callers(locations, lambda: compute_outputs(wrapper.model, wrapper.calls[:1]))
