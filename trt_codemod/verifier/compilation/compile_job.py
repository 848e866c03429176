"""One compile, in a worker process: capture the model, build it, run it and compare its outputs."""

import contextlib
import importlib.util
import time
from collections.abc import Iterator
from dataclasses import replace

import torch

from trt_codemod.verifier.audit.auditor import Audit
from trt_codemod.verifier.checks.comparison import Expected, compare_outputs
from trt_codemod.verifier.checks.noise import use_deterministic_mode
from trt_codemod.verifier.checks.timing import measure_latencies
from trt_codemod.verifier.compilation import artifacts, failures
from trt_codemod.verifier.compilation.capture_errors import classify_capture_error
from trt_codemod.verifier.compilation.reproducer import write_reproducer
from trt_codemod.verifier.compilation.setup import prepare_model
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import record_full_stacks
from trt_codemod.verifier.model.export_wrapper import Runner, clone_tensors
from trt_codemod.verifier.model.precision import enable_autocast
from trt_codemod.verifier.model.pytree import Call, set_seed, walk_leaves
from trt_codemod.verifier.model.recipes import Recipe, load_recipe
from trt_codemod.verifier.model.state import Snapshot
from trt_codemod.verifier.process.worker import TaskContext
from trt_codemod.verifier.protocol.environment import Environment
from trt_codemod.verifier.protocol.jobs import Job, Outcome, OutcomeCause, Reference, Stage, Suspect
from trt_codemod.verifier.protocol.messages import describe_exception
from trt_codemod.verifier.routes.interface import Compiler
from trt_codemod.verifier.routes.registry import COMPILERS, capture_model


def compile_job(context: TaskContext, job: Job, reference: Reference, environment: Environment) -> Outcome:
    route = COMPILERS[job.route]
    if absent := [name for name in route.packages if importlib.util.find_spec(name) is None]:
        return Outcome(message=f"this route needs {' and '.join(absent)}: pip install it", cause="environment")
    attempt = CompileAttempt(context, job, reference, environment)
    with contextlib.ExitStack() as overlay:
        try:
            # Before the model's directory is added to the import path, where its files could shadow the compiler's.
            if environment.can_compile(job.route):
                route.import_library()
            attempt.load_model(overlay.enter_context(load_recipe(job, job.sources)))
            attempt.run_attempt()
        except (Exception, SystemExit) as error:
            attempt.record_error(error)
    return attempt.outcome


class CompileAttempt:
    def __init__(self, context: TaskContext, job: Job, reference: Reference, environment: Environment) -> None:
        self.context, self.job, self.reference, self.environment = context, job, reference, environment
        self.device = "cuda" if environment.can_run(job.route) else "cpu"
        self.outcome = Outcome()
        self.compiler: Compiler | None = None
        self._audit: Audit | None = None
        self._output_offset = 0

    def load_model(self, recipe: Recipe) -> None:
        self.wrapper, self.expected = prepare_model(self.context, self.job, self.reference, recipe, self.device)
        self.snapshot = Snapshot(self.wrapper.model)
        if self.job.audit and self.job.submodel is None:
            self._audit = Audit(self.job, self.reference, recipe, self.wrapper, self.device == "cuda")

    def run_attempt(self) -> None:
        self._run_stages()
        has_default_block_size = "min_block_size" not in (*self.job.diagnosis_settings, *dict(self.job.settings))
        if self.outcome.status == "no-engine" and has_default_block_size:
            # Nothing was built, so a second attempt in this process costs less than another job.
            self.job = replace(self.job, diagnosis_settings=(*self.job.diagnosis_settings, "min_block_size"))
            self.outcome = Outcome(compile_seconds=self.outcome.compile_seconds)
            self._run_stages()
        if self._audit is not None:
            self.outcome.generated_calls = len(self._audit.calls)
            self.outcome.untested = [] if self.outcome.failed else self._audit.get_untested_entries()

    def _run_stages(self) -> None:
        job, outcome = self.job, self.outcome
        if job.reproducer is not None:
            write_reproducer(self._capture_model(), self.expected, self.environment)
            outcome.status = "checked"
            return
        if self.expected.overflow and job.atol is None and job.rtol is None:
            self._record_mismatch(*self.expected.overflow, "overflow")
            return
        compiler = self._capture_model()
        if (captured := compiler.get_captured_runner()) is not None:
            with use_deterministic_mode():
                if not self._check_outputs(captured):
                    return
            if self.wrapper.stateful:  # Those calls have changed the captured model's separate state.
                compiler = self._capture_model()
        elif self.device == "cpu":
            outcome.notes.append("the exported model was not run: that needs ONNX Runtime, with kernels for it")
        if self._has_frozen_values(compiler):
            return
        if self.environment.can_compile(job.route):
            compiler.record_settings(outcome)
        (self._run_engine if self.device == "cuda" else self._run_cpu_stages)(compiler)
        self.context.post_result(outcome)
        if outcome.status != "wrong":
            failures.locate_fallback_operators(outcome, compiler, self.snapshot)

    def _capture_model(self) -> Compiler:
        with self._enter_stage("capture"), record_full_stacks():
            try:
                self.compiler = capture_model(self.job, self.wrapper)
            except Exception as error:
                self.outcome.cause = classify_capture_error(error, self.job, self.wrapper)
                raise
        return self.compiler

    def _has_frozen_values(self, compiler: Compiler) -> bool:
        if self._audit is None:
            return False
        self._audit.run_audit(compiler.program)
        if frozen := self._audit.frozen:
            self._record_mismatch(0, "the trace freezes a value that other inputs change", "frozen")
            self._set_suspects(frozen)
        return bool(frozen)

    def _set_suspects(self, suspects: list[Suspect]) -> None:
        self.outcome.suspects = list(dict.fromkeys(suspects))
        self.outcome.frames = list(suspects[0].stack)

    def _run_cpu_stages(self, compiler: Compiler) -> None:
        outcome, stub_runner = self.outcome, None
        outcome.stages_not_run = list(compiler.stages)
        if self.environment.can_compile(self.job.route):
            with self._enter_stage("check"):
                stub_runner = compiler.run_cpu_stages(outcome, self.context)
        else:
            outcome.notes.append("only the capture was checked: the compiler of this route is not installed")
        if stub_runner is not None:
            try:
                with use_deterministic_mode():
                    if not self._check_outputs(stub_runner):
                        return
            except Exception as error:  # Lowering may emit nodes that only a converter accepts.
                outcome.notes.append(f"the lowered graph was not compared: {describe_exception(error)}")
        if self._check_completeness(compiler, has_engines=stub_runner is None or outcome.engines > 0):
            outcome.status = "checked"
            self._save_artifacts(compiler, artifacts.stage_artifacts(compiler, outcome))

    def _run_engine(self, compiler: Compiler) -> None:
        outcome = self.outcome
        outcome.reset_metrics()
        with self._enter_stage("compile"):
            engine = compiler.build_engine(outcome)
            # Before any call changes the engine's state.
            staged = artifacts.stage_artifacts(compiler, outcome) if outcome.engines else []
        outcome.step = "run"
        self.context.post_result(outcome)
        if self._check_outputs(engine) and self._check_completeness(compiler, has_engines=outcome.engines > 0):
            outcome.status = "right"
            self._save_artifacts(compiler, staged)
            if self.job.latency:
                self._measure_latency(engine)

    def _check_completeness(self, compiler: Compiler, *, has_engines: bool) -> bool:
        """Record the failures that outputs do not reveal: lost state, or no engine. Return False if there is one."""
        stateful_indices = self.reference.stateful_call_indices if self.job.submodel is None else []
        if stateful_indices and not compiler.preserves_state:
            self._record_mismatch(
                stateful_indices[0], "the output depends on earlier calls, which an ONNX model forgets", "state"
            )
            return False
        if not has_engines:
            self.outcome.status, self.outcome.message = "no-engine", "every operator stays in PyTorch"
        return has_engines

    def _save_artifacts(self, compiler: Compiler, staged: artifacts.StagedFiles) -> None:
        """Save an engine only if it still gives correct outputs after it is loaded from its file."""
        if staged and self.device == "cuda":
            reload_outcome = Outcome()
            try:
                mismatch = self._find_mismatch(compiler.load_engine(staged[0]), reload_outcome)
            except Exception as error:
                mismatch = describe_exception(error)
            self.snapshot.restore_state()
            if mismatch:
                self.outcome.notes.append(f"the engine was not saved, as it fails when it is loaded again: {mismatch}")
                staged = []
        artifacts.save_artifacts(staged, compiler, self.outcome, self.environment)

    def _measure_latency(self, engine: Runner) -> None:
        model, call = self.wrapper.model, self.wrapper.calls[0].copy()
        tensors = clone_tensors(call)

        def run_eager() -> None:
            with enable_autocast(self.device) if self.wrapper.precision == "mixed" else contextlib.nullcontext():
                model(*call.args, **call.kwargs)

        lock = self.context.directory.parent / "timing.lock"
        try:
            self.outcome.latency_ms, self.outcome.eager_ms = measure_latencies(
                [lambda: engine(*tensors), run_eager], lock
            )
        except Exception as error:  # A model that fills a cache has a limited number of calls.
            self.outcome.notes.append(f"not timed: {describe_exception(error)}")

    @contextlib.contextmanager
    def _enter_stage(self, stage: Stage) -> Iterator[None]:
        """Post the outcome first, so that a crash is attributed to `stage`."""
        self.outcome.step, self._output_offset = stage, len(self.context.read_output())
        self.context.post_result(self.outcome)
        start = time.monotonic()
        try:
            yield
        finally:
            self.outcome.compile_seconds += time.monotonic() - start
        # Tracing and shape analysis run the model.
        self.snapshot.restore_state()

    def _check_outputs(self, runner: Runner) -> bool:
        if self.wrapper.stateful:  # The audit runs the model, which must not happen between two calls of a sequence.
            self._update_audit()
        if not (mismatch := self._find_mismatch(runner, self.outcome)):
            is_match = self._check_generated_calls(runner)
            self.snapshot.restore_state()
            return is_match
        index = self.outcome.input_set
        is_stateful = self.job.submodel is None and index in self.reference.stateful_call_indices
        is_noise = not self.outcome.nan and any(
            mismatch.startswith(f"{label} ") for label in self.expected.noise_dominated
        )
        self._record_mismatch(index, mismatch, "state" if is_stateful else "noise" if is_noise else "")
        return False

    def _find_mismatch(self, runner: Runner, outcome: Outcome) -> str:
        """Run the calls in sequence, and return the first mismatch, or an empty string."""
        for index, call in enumerate(self.wrapper.calls):
            outcome.input_set = index
            if mismatch := self._compare_call(runner, call, self.expected, index, outcome):
                return mismatch
        outcome.input_set = 0
        return ""

    def _compare_call(self, runner: Runner, call: Call, expected: Expected, index: int, outcome: Outcome) -> str:
        kinds = (torch.Tensor, bool, int, float) if COMPILERS[self.job.route].returns_numbers else (torch.Tensor,)
        set_seed(index)
        actual = [leaf for _, leaf in walk_leaves(runner(*clone_tensors(call)), "") if isinstance(leaf, kinds)]
        return compare_outputs(outcome, self.job, expected, index, actual, kinds)

    def _update_audit(self) -> None:
        if self._audit is not None and self.compiler is not None:
            self._audit.run_audit(self.compiler.program)

    def _check_generated_calls(self, runner: Runner) -> bool:
        if not self.wrapper.stateful:
            self._update_audit()
        outcome = self.outcome
        for index, generated in enumerate(self._audit.calls if self._audit else (), len(self.wrapper.calls)):
            generated.has_run = True
            expected = replace(generated.expected, acceptance_test=self.expected.acceptance_test)
            try:
                mismatch = self._compare_call(runner, generated.call, expected, generated.expected_index, outcome)
            except (MemoryError, torch.cuda.OutOfMemoryError):
                raise
            except Exception as error:
                mismatch = f"raises {describe_exception(error)}"
            if mismatch:
                outcome.status, outcome.input_set = "wrong", index
                outcome.message = f"generated call at {_format_shapes(generated.call)}: {mismatch}"
                self._set_suspects([generated.suspect])
                return False
        return True

    def _record_mismatch(self, index: int, reason: str, cause: OutcomeCause) -> None:
        outcome, calls = self.outcome, self.wrapper.calls
        outcome.status, outcome.input_set, outcome.cause = "wrong", index, cause
        shape_text = f" at {_format_shapes(calls[index])}" if calls[index].get_shapes() != calls[0].get_shapes() else ""
        outcome.message = f"call {index + 1}{shape_text}: {reason}" if index else reason

    def record_error(self, error: BaseException) -> None:
        if isinstance(error, (MemoryError, torch.cuda.OutOfMemoryError)):
            self.outcome.cause = "environment"
        output = self.context.read_output()[self._output_offset :]
        failures.record_exception(self.outcome, error, output)
        self.context.post_result(self.outcome)
        if self.compiler is not None:
            failures.locate_error(self.outcome, error, output, self.compiler, self.snapshot)


def _format_shapes(call: Call) -> str:
    return ", ".join("x".join(map(str, shape)) for shape in call.get_shapes() if shape)
