"""Counts the compiles of one repair, and ends the search when its time or compile budget is exceeded."""

import time
from dataclasses import dataclass, replace

from trt_codemod.verifier.process.executor import Batch
from trt_codemod.verifier.protocol.jobs import Job, Outcome


class BudgetExceeded(Exception):
    """The message names the budget that was exceeded."""


@dataclass(frozen=True)
class Budget:
    seconds: float = 1800
    compiles: int = 200


class MeteredBatch(Batch):
    """Shares the pool and the references of another batch, which may serve several repairs at once."""

    def __init__(self, batch: Batch) -> None:
        vars(self).update(vars(batch), _environment=batch.environment)
        self.compiles = 0
        self.builds = 0
        """The number of compiles that reached TensorRT on a GPU."""
        self.budget: Budget | None = None
        self._start = time.monotonic()

    def compile_job(self, job: Job) -> Outcome:
        budget = self.budget
        with self._lock:
            if budget and self.compiles >= budget.compiles:
                raise BudgetExceeded(f"the budget of {budget.compiles} compiles is spent")
            self.compiles += 1
        outcome = super().compile_job(replace(job, timeout=min(job.timeout, self._get_remaining_seconds(budget))))
        with self._lock:
            self.builds += outcome.step in ("compile", "run")
        if outcome.status == "timeout":
            self._get_remaining_seconds(budget)
        return outcome

    def _get_remaining_seconds(self, budget: Budget | None) -> float:
        if budget is None:
            return float("inf")
        if (remaining := self._start + budget.seconds - time.monotonic()) <= 0:
            raise BudgetExceeded(f"the budget of {budget.seconds:g} s is spent")
        return remaining
