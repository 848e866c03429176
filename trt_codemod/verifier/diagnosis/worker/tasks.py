"""The diagnosis tasks that run in worker processes."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from trt_codemod.verifier.checks.noise import use_deterministic_mode
from trt_codemod.verifier.compilation.setup import prepare_model
from trt_codemod.verifier.diagnosis.call_trace import PrefixEnd
from trt_codemod.verifier.diagnosis.records import Blocker, CaptureProfile, ScanResult
from trt_codemod.verifier.diagnosis.worker.detectors.capture_profile import sample_stacks
from trt_codemod.verifier.diagnosis.worker.detectors.error_amplification import find_error_amplification
from trt_codemod.verifier.diagnosis.worker.detectors.export_specialization import find_export_specializations
from trt_codemod.verifier.diagnosis.worker.detectors.fp16_range import find_range_errors
from trt_codemod.verifier.diagnosis.worker.detectors.layerwise_comparison import LayerwiseComparison
from trt_codemod.verifier.diagnosis.worker.detectors.state_mutation import find_state_writes
from trt_codemod.verifier.diagnosis.worker.detectors.trace_specialization import find_trace_specializations
from trt_codemod.verifier.diagnosis.worker.detectors.unsupported_nodes import find_unsupported_nodes
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import record_full_stacks
from trt_codemod.verifier.diagnosis.worker.reduction.prefix_model import find_prefix_ends
from trt_codemod.verifier.model.export_wrapper import ExportWrapper, Runner
from trt_codemod.verifier.model.precision import enable_autocast
from trt_codemod.verifier.model.recipes import Recipe, load_recipe
from trt_codemod.verifier.process.worker import TaskContext
from trt_codemod.verifier.protocol.jobs import Job, Outcome, Reference
from trt_codemod.verifier.protocol.messages import describe_exception
from trt_codemod.verifier.routes.registry import COMPILERS, capture_model


def scan_model(context: TaskContext, job: Job, reference: Reference, failure: Outcome) -> ScanResult:
    """Run every detector that needs no engine."""
    result, input_index = ScanResult(), failure.input_set

    @contextlib.contextmanager
    def isolate_errors(name: str) -> Iterator[None]:
        """Record an exception of one detector, so that the results of the others are kept."""
        try:
            yield
        except Exception as error:
            result.errors.append(f"looking for {name}: {describe_exception(error)}")
        context.post_result(result)

    with _open_recipe(job, compiles=job.route.startswith("onnx") and failure.status != "wrong") as recipe:
        wrapper = prepare_model(context, job, reference, recipe, reference.device)[0]
        model, call = wrapper.model, wrapper.calls[input_index]
        keeps_state = COMPILERS[job.route].preserves_state
        if failure.cause == "state" or (reference.stateful_call_indices and not keeps_state):
            with isolate_errors("state"), use_deterministic_mode():
                result.state = find_state_writes(model, wrapper.calls, keeps_tensors=keeps_state)
        if wrapper.precision in ("fp16", "mixed"):
            with isolate_errors("overflow"), _use_eager_arithmetic(wrapper):
                result.precision = find_range_errors(model, call)
        if failure.cause in ("overflow", "noise") and not result.precision:
            with isolate_errors("rounding"):
                float32_wrapper = _prepare_float32_model(context, job, reference, recipe)
                result.precision = find_error_amplification(
                    float32_wrapper.model, float32_wrapper.calls[input_index], wrapper.precision
                )
        if job.route != "script":
            with isolate_errors("frozen sizes and branches"):
                is_export = job.route.endswith("dynamo")
                result.specializations = (
                    find_export_specializations(job, wrapper)
                    if is_export
                    else find_trace_specializations(job, wrapper, input_index)
                )
        if job.route.startswith("onnx") and failure.status == "error":
            with isolate_errors("the refused node"), record_full_stacks():
                result.nodes = find_unsupported_nodes(job, wrapper, failure)
    return result


def compare_layers(context: TaskContext, job: Job, reference: Reference, failure: Outcome) -> tuple[list[Blocker], int]:
    """Return the operator calls with a wrong result on the route, and the number of compiles used."""
    compile_count = 0

    def build_runner(wrapper: ExportWrapper) -> Runner:
        nonlocal compile_count
        compile_count += 1
        context.post_result(([], compile_count))
        compiler, outcome = capture_model(job, wrapper), Outcome()
        if failure.step == "capture":
            runner = compiler.get_captured_runner()
        else:
            runner = (
                compiler.run_cpu_stages(outcome, context) if failure.step == "check" else compiler.build_engine(outcome)
            )
        if runner is None:
            raise RuntimeError("the model with intermediate outputs cannot be run")
        return runner

    with _open_recipe(job, compiles=failure.step != "capture") as recipe:
        wrapper = prepare_model(context, job, reference, recipe, reference.device)[0]
        comparison = LayerwiseComparison(
            job, wrapper, wrapper.calls[failure.input_set], build_runner, lambda: _use_eager_arithmetic(wrapper)
        )
        return comparison.find_blockers(), compile_count


def list_prefix_ends(context: TaskContext, job: Job, reference: Reference, failure: Outcome) -> list[PrefixEnd]:
    """Operator calls are indexed as in `extract_submodel`, before the model is cast to its precision."""
    with _open_recipe(job, compiles=False) as recipe, use_deterministic_mode():
        wrapper = _prepare_float32_model(context, job, reference, recipe)
        return find_prefix_ends(wrapper.model, wrapper.calls[failure.input_set])


def profile_capture(context: TaskContext, job: Job, reference: Reference, _: Outcome) -> CaptureProfile:
    with _open_recipe(job, compiles=False) as recipe:
        wrapper = prepare_model(context, job, reference, recipe, reference.device)[0]
        with sample_stacks(context.post_result) as get_profile, contextlib.suppress(Exception):
            capture_model(job, wrapper)
        return get_profile()


def _open_recipe(job: Job, *, compiles: bool) -> contextlib.AbstractContextManager[Recipe]:
    if compiles:  # Before the model's directory joins `sys.path`, where its files could shadow the compiler's.
        with contextlib.suppress(ImportError):
            COMPILERS[job.route].import_library()
    return load_recipe(job, job.sources)


def _prepare_float32_model(context: TaskContext, job: Job, reference: Reference, recipe: Recipe) -> ExportWrapper:
    return prepare_model(context, job, replace(reference, precision="fp32"), recipe, reference.device)[0]


@contextlib.contextmanager
def _use_eager_arithmetic(wrapper: ExportWrapper) -> Iterator[None]:
    device = wrapper.calls[0].get_tensors()[0].device.type
    with (
        use_deterministic_mode(),
        enable_autocast(device) if wrapper.precision == "mixed" else contextlib.nullcontext(),
    ):
        yield
