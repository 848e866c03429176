"""Runs jobs in one pool of worker processes. Every method is thread-safe."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import replace

from trt_codemod.core.cpu_count import get_cpu_count
from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.process.pool import Pool, Reply
from trt_codemod.verifier.protocol.environment import Environment
from trt_codemod.verifier.protocol.jobs import EagerResult, Job, Outcome, Reference
from trt_codemod.verifier.protocol.messages import create_original_error, parse_crash_frames

ONNX_IMPORTS = ("onnx", "onnxscript", "onnxscript.optimizer", "torch.onnx._internal.exporter._compat")
"""The modules to preload for the ONNX routes."""

_STALE_STATE_ERROR = re.compile(r"__torch__\.|redefin|already|duplicate|overload the same|out of memory", re.IGNORECASE)
"""Errors that an earlier job in the same worker may have caused. A library that registers names imports only once."""


class Batch:
    """A context manager that terminates every worker on exit.

    `preload` names modules to import once for all jobs. `cpu` hides the GPU. With `reuse`, a worker runs several jobs
    in sequence, which saves the start-up time of CUDA and TensorRT.
    """

    def __init__(
        self, workers: int | None = None, *, cpu: bool = False, reuse: bool = False, preload: Sequence[str] = ()
    ) -> None:
        self.workers, self.reuse = workers or get_cpu_count(), reuse
        self.pool = Pool(self.workers, hide_gpu=cpu, preload=preload)
        self._lock = threading.Lock()
        self._probe_lock = threading.Lock()
        self._environment: Environment | None = None
        self._references: dict[object, Future[Reference]] = {}

    def __enter__(self) -> "Batch":
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()

    @property
    def environment(self) -> Environment:
        with self._probe_lock:
            if self._environment is None:
                environment = self._probe_environment()
                if environment is None or environment.problem:
                    self.pool.spawns_interpreter = True
                    retry = self._probe_environment()
                    self.pool.spawns_interpreter = retry is not None and (environment is None or retry != environment)
                    environment = retry or environment
                if environment is None:
                    raise CodemodError("importing TensorRT crashes or hangs; check that it matches this PyTorch")
                self._environment = replace(environment, forked=not self.pool.spawns_interpreter)
            return self._environment

    def _probe_environment(self) -> Environment | None:
        environment: Environment | None = self.pool.run_task(
            "routes.backend_imports.inspect_environment",
            timeout=300,
            reuse=self.reuse and not self.pool.spawns_interpreter,
        ).value
        return environment

    def run_task(self, task: str, job: Job, *arguments: object) -> Reply:
        """Run `task`, which imports the recipe with the file texts in `job.sources`."""
        # Submodel jobs are numerous and small, and no verdict depends on them.
        reuse, affinity = self.reuse or job.submodel is not None, hash(frozenset(job.sources.items()))
        try:
            reply = self.pool.run_task(task, job, *arguments, timeout=job.timeout, reuse=reuse, affinity=affinity)
            is_stale_state = reply.status == "crash" or _STALE_STATE_ERROR.search(getattr(reply.value, "message", ""))
            if not (reply.is_reused and is_stale_state):
                return reply
        except CodemodError as error:
            if not (reuse and _STALE_STATE_ERROR.search(str(error))):
                raise
        return self.pool.run_task(task, job, *arguments, timeout=job.timeout)

    def run_jobs(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Outcome]]:
        """Yield outcomes in order of completion. A recipe that does not run gives an error at the stage `load`."""

        def try_compile_job(job: Job) -> Outcome:
            try:
                return self.compile_job(job)
            except CodemodError as error:
                return Outcome(message=str(error))

        return self.map_in_threads(try_compile_job, jobs)

    def map_in_threads[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], thread_count: int | None = None
    ) -> Iterator[tuple[Item, Result]]:
        """Call `function`, which waits on this batch, for each of `items`, and yield results as they complete."""
        # More threads than workers, because some only wait for a reference that another thread records.
        threads = ThreadPoolExecutor(thread_count or self.workers * 3)
        try:
            futures = {threads.submit(function, item): item for item in items}
            for future in as_completed(futures):
                yield futures[future], future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def get_reference(self, job: Job, device: str | None = None) -> Reference:
        """Return the original's eager run, recorded once for all jobs that share it. Raises CodemodError."""
        model = (os.getcwd(), job.recipe, job.inputs, frozenset(job.original.items()))
        shared = (model, job.seed, job.atol, job.rtol, device)
        key = (shared, job.precision or ("unstated", job.default_precision))
        with self._lock:
            is_owner = key not in self._references
            future = self._references.setdefault(key, Future())
            index = len(self._references)
        if is_owner:
            try:
                reference = self._record_reference(job, index, device)
                with self._lock:  # Later jobs name the precision that the recipe chose.
                    self._references.setdefault((shared, reference.precision), future)
                future.set_result(reference)
            except BaseException as error:
                future.set_exception(error)
        return future.result()

    def _record_reference(self, job: Job, index: int, device: str | None) -> Reference:
        if device is None and self.environment.gpu:
            try:
                return self._record_reference(job, index, "cuda")
            except CodemodError as error:
                # A model that runs only on the CPU can still be compared, and each route reports its error.
                if "no result after" in str(error):
                    raise
        file = self.pool.directory / f"reference-{index}.pt"
        reply = self.run_task("checks.eager.record_original", replace(job, sources=job.original), file, device or "cpu")
        if reply.status != "finished":
            raise create_original_error(job.recipe, parse_crash_frames(reply.output), reply.reason)
        reference: Reference = reply.value
        return reference

    def compare_eager_outputs(self, job: Job) -> EagerResult:
        """Compare `job.sources` with `job.original` exactly, in eager PyTorch."""
        reference = self.get_reference(job)
        result = self._compare_with_reference(job, reference)
        # The summation order of some GPU kernels is nondeterministic or depends on addresses, so the CPU decides.
        if not result.is_equal and not result.frames and reference.device == "cuda":
            try:
                return self._compare_with_reference(job, self.get_reference(job, "cpu"))
            except CodemodError:
                return result
        return result

    def _compare_with_reference(self, job: Job, reference: Reference) -> EagerResult:
        reply = self.run_task("checks.eager.compare_rewritten", job, reference)
        if reply.status != "finished":
            return EagerResult(
                False, f"the rewritten model does not finish: {reply.reason}", parse_crash_frames(reply.output)
            )
        result: EagerResult = reply.value
        return result

    def compile_job(self, job: Job) -> Outcome:
        """Raises CodemodError if the original does not run."""
        reference = self.get_reference(job)
        if reason := self.environment.explain_unavailable_route(job.route, reference.precision):
            return Outcome("missing", message=reason)
        job = replace(job, precision=reference.precision)
        reply = self.run_task("compilation.compile_job.compile_job", job, reference, self.environment)
        outcome: Outcome = reply.value or Outcome()
        outcome.seconds = reply.seconds
        if reply.status != "finished" and not outcome.message:
            outcome.status, outcome.message = reply.status, reply.reason
            outcome.frames = parse_crash_frames(reply.output)
            outcome.detail = reply.output.partition("\nExtension modules:")[0][-4000:]
        return outcome
