"""Detects the errors that the recipe's calls do not trigger: frozen values, violated guards and untested findings."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from trt_codemod.codemods import find_rule_names
from trt_codemod.core.findings import Finding
from trt_codemod.verifier.audit.eager_oracle import EagerOracle
from trt_codemod.verifier.audit.frozen_values import find_frozen_values
from trt_codemod.verifier.audit.guards import SymbolicPath, get_program_guards, record_path
from trt_codemod.verifier.audit.size_search import GuardViolation, SizeSearch
from trt_codemod.verifier.audit.triggers import TRIGGERS, find_exercised_findings
from trt_codemod.verifier.checks.comparison import Expected
from trt_codemod.verifier.checks.noise import use_deterministic_mode
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import CallStack
from trt_codemod.verifier.model.declared_sizes import DeclaredSizes
from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.model.input_generation import create_resizer, is_resizable
from trt_codemod.verifier.model.pytree import Call
from trt_codemod.verifier.model.recipes import Recipe
from trt_codemod.verifier.protocol.jobs import Job, Location, Reference, Suspect, Untested
from trt_codemod.verifier.protocol.messages import describe_exception

VALUE_CAPTURE_RULES = find_rule_names("frozen-value")
SIZE_CAPTURE_RULES = find_rule_names("frozen-size")
VALUE_INDEPENDENT_RULES = find_rule_names("any-input")

_NO_ENGINE = "no engine ran"


@dataclass
class GeneratedCall:
    call: Call
    """In the precision of the engine's inputs."""
    expected: Expected
    expected_index: int
    suspect: Suspect
    """The code that the call tests."""
    has_run: bool = False


class Audit:
    """An exception in any part of the audit is listed by `get_untested_entries`, and does not fail the model."""

    def __init__(
        self, job: Job, reference: Reference, recipe: Recipe, wrapper: ExportWrapper, runs_engine: bool
    ) -> None:
        self._job, self._reference, self._recipe, self._wrapper = job, reference, recipe, wrapper
        self._runs_engine = runs_engine
        self._oracle = EagerOracle(reference, recipe, wrapper)
        self._size_search: SizeSearch | None = None
        self._has_run = False
        self.frozen: list[Suspect] = []
        self.calls: list[GeneratedCall] = []
        self._untested: list[Untested] = []

    def run_audit(self, program: torch.export.ExportedProgram | None) -> None:
        """Run the audit on the first call. Later calls add only the guards that `program` has gained."""
        if not self._has_run:
            self._has_run = True
            with self._catch_errors("frozen values and guards"):
                self._audit_capture()
            with self._catch_errors("inputs for the findings"):
                self._audit_findings()
        if program is not None and self._size_search is not None:
            with self._catch_errors("the guards of the export"):
                self._add_violations(self._size_search.violate_guards(get_program_guards(program)))

    def get_untested_entries(self) -> list[Untested]:
        """Return what the audit could not decide. Without a GPU, that includes the guards for which nothing ran."""
        skipped = [call.suspect for call in self.calls if not call.has_run and call.suspect.cause != "wrong-result"]
        reason = "neither an engine nor the captured model ran"
        return self._untested + [Untested(next(iter(guard.stack), None), guard.message, reason) for guard in skipped]

    @contextlib.contextmanager
    def _catch_errors(self, goal: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._untested.append(Untested(None, f"the search for {goal} stopped", describe_exception(error)))

    def _audit_capture(self) -> None:
        job, wrapper = self._job, self._wrapper
        size_stacks: list[CallStack] = []
        if job.route in ("trace", "onnx"):
            values = find_frozen_values(job, wrapper, self._reference.state)
            self.frozen, size_stacks = values.from_data, list(dict.fromkeys(values.from_sizes))
            if not values.is_complete:
                raise RuntimeError("the model raises an exception while its trace is observed")
        if self.frozen or not wrapper.dynamic or not (size_stacks or job.route.endswith("dynamo")):
            return
        search = self._size_search = self._create_size_search()
        path = record_path(job, wrapper, wrapper.get_example_call())
        self._check_frozen_sizes(size_stacks, path, search)
        if not self.frozen:
            self._add_violations(search.explore_branches(path, self._record_path))
            self._add_violations(search.violate_guards(g for g in path.guards if g.kind in ("internal", "value")))
        if not path.is_complete and job.route.endswith("dynamo"):
            raise RuntimeError("the model raises an exception while its guards are recorded")

    def _record_path(self, call: Call) -> SymbolicPath:
        return record_path(self._job, self._wrapper, self._oracle.cast_engine_inputs(call))

    def _create_size_search(self) -> SizeSearch:
        calls = self._wrapper.calls
        declared = self._recipe.get_declared_sizes()
        can_create_calls = declared is not None or is_resizable(calls[0])
        sizes = DeclaredSizes(self._wrapper, *(declared or create_resizer(self._oracle.calls)))
        return SizeSearch(sizes, calls, self._oracle.accept_call if can_create_calls else None)

    def _check_frozen_sizes(self, stacks: list[CallStack], path: SymbolicPath, search: SizeSearch) -> None:
        """Decide for each size that the trace freezes whether a declared size changes it."""
        for stack in filter(None, stacks):
            guards = (guard for guard in path.guards if guard.kind == "value" and guard.stack[:1] == stack[:1])
            if guard := next(filter(search.can_violate_guard, guards), None):
                assumption = guard.describe_assumption(self._wrapper.input_names)
                message = f"the trace assumes that {assumption}, which other declared sizes change"
                self.frozen.append(Suspect("frozen-size", stack, message))
            elif stack in path.unresolved or stack[0].line not in path.executed_lines.get(stack[0].path, ()):
                reason = "it could not be expressed in the sizes of the inputs"
                self._untested.append(Untested(stack[0], "the trace freezes a value computed from sizes", reason))

    def _add_violations(self, violations: list[GuardViolation]) -> None:
        capture = "export" if self._job.route.endswith("dynamo") else "trace"
        for violation in violations:
            guard = violation.guard
            assumption = f"the {capture} assumes that {guard.describe_assumption(self._wrapper.input_names)}"
            message = f"{assumption}, and a declared size violates that guard"
            suspect = Suspect("frozen-branch" if guard.kind == "branch" else "frozen-size", guard.stack, message)
            if violation.call is None or not self._add_call(violation.call, suspect):
                reason = "no input was made for the declared sizes that violate this guard"
                self._untested.append(Untested(next(iter(guard.stack), None), assumption, reason))

    def _add_call(self, call: Call, suspect: Suspect) -> bool:
        """Return False if eager PyTorch gives no result for `call` that an engine can be compared with."""
        if (result := self._oracle.compute_expected_results(call)) is not None:
            self.calls.append(GeneratedCall(self._oracle.cast_engine_inputs(call), *result, suspect))
        return result is not None

    def _audit_findings(self) -> None:
        decided = VALUE_CAPTURE_RULES + (SIZE_CAPTURE_RULES if self._wrapper.dynamic else ())
        findings = [finding for finding in self._job.findings if finding.rule not in decided]
        value_dependent = [f for f in findings if f.rule not in VALUE_INDEPENDENT_RULES + SIZE_CAPTURE_RULES]
        exercised = {finding for finding in findings if finding.rule in VALUE_INDEPENDENT_RULES}
        try:
            if value_dependent and not self.frozen:
                exercised |= self._exercise_findings(value_dependent)
        finally:
            for finding in findings:
                if finding not in exercised or not self._runs_engine:
                    reason = _NO_ENGINE if finding in exercised else _explain_unexercised_finding(finding)
                    location = Location(finding.path, finding.line)
                    self._untested.append(Untested(location, finding.message, reason, finding.rule))

    def _exercise_findings(self, findings: list[Finding]) -> set[Finding]:
        """Return the findings that the recipe's calls exercise, or a call that is added for that purpose."""
        oracle, exercised = self._oracle, set[Finding]()

        def find_new_findings(call: Call) -> set[Finding]:
            with use_deterministic_mode(), oracle.restore_state():
                return find_exercised_findings(
                    oracle.model, call, [finding for finding in findings if finding not in exercised]
                )

        exercised |= find_new_findings(oracle.calls[0])
        for call in oracle.calls[1:]:
            if any(finding.rule in TRIGGERS for finding in findings if finding not in exercised):
                exercised |= {finding for finding in find_new_findings(call) if finding.rule in TRIGGERS}
        for finding in (finding for finding in findings if finding.rule in TRIGGERS):
            trigger = TRIGGERS[finding.rule]
            message = f"an input with {trigger.description} was generated to test this line"
            suspect = Suspect("wrong-result", (Location(finding.path, finding.line),), message)
            for candidate in trigger.generate_calls(oracle.calls[0]):
                if finding in exercised:
                    break
                accepted = oracle.accept_call(candidate)
                if accepted and finding in (newly_exercised := find_new_findings(accepted)):
                    exercised |= newly_exercised if self._add_call(accepted, suspect) else set()
        return exercised


def _explain_unexercised_finding(finding: Finding) -> str:
    if finding.rule in SIZE_CAPTURE_RULES:
        return "the sizes of the recipe's inputs do not vary"
    if finding.rule in TRIGGERS:
        return f"no input gives this line {TRIGGERS[finding.rule].description}"
    return "the error needs particular input values, which the recipe's calls may lack"
