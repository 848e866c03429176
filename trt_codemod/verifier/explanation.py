"""Matches the failure records of the diagnosis with rules, and numbers their lines as on disk."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from trt_codemod.analysis.runtime_facts import Observations
from trt_codemod.codemods import RULES, find_rules_for_error
from trt_codemod.config.options import Options
from trt_codemod.core.errors import SourceError
from trt_codemod.core.findings import Finding
from trt_codemod.core.routes import ROUTE_TARGETS
from trt_codemod.core.rule import Rule
from trt_codemod.core.source import split_lines
from trt_codemod.linter.linter import Linter
from trt_codemod.verifier.diagnosis.classification import (
    UNSCRIPTABLE_ATTRIBUTE,
    classify_outcome,
    explain_error,
    get_advice,
)
from trt_codemod.verifier.diagnosis.diagnoser import FailureRecord, Workaround, diagnose_failure
from trt_codemod.verifier.diagnosis.function_reduction import ReductionResult
from trt_codemod.verifier.diagnosis.records import Blocker, Diagnosis
from trt_codemod.verifier.diagnosis.user_frames import find_user_frame, get_qualified_name, read_job_text
from trt_codemod.verifier.process.executor import Batch
from trt_codemod.verifier.protocol.jobs import Job, Location, Operator, Outcome, Untested
from trt_codemod.verifier.sources.line_mapping import find_statement_span
from trt_codemod.verifier.sources.versions import Versions

_MAX_BLOCKERS = 20


def find_rules_for_outcome(outcome: Outcome) -> list[Rule]:
    """Return the rules that declare an error pattern which matches the compiler's message in `outcome`."""
    return find_rules_for_error(f"{outcome.message}\n{outcome.detail}")


@dataclass
class FailureExplainer:
    """In each method, `rewritten` is whether the job compiled the rewritten one of `versions`."""

    batch: Batch
    versions: Versions = field(default_factory=Versions)
    options: Options = field(default_factory=Options)
    _findings: dict[tuple[Location, str], list[Finding]] = field(default_factory=dict)

    @cached_property
    def _linter(self) -> Linter:
        return Linter(self.options)

    def explain_failure(self, job: Job, outcome: Outcome, *, rewritten: bool, localize: bool = True) -> Diagnosis:
        """If `localize` is false, nothing is compiled and a line that the compiler reports is accepted."""
        record = diagnose_failure(
            self.batch,
            job,
            outcome,
            localize=localize,
            is_excluded=lambda location: self._is_in_helper(location, rewritten),
            is_explained=lambda blocker: bool(self._describe_first_blocker(blocker, job, outcome, rewritten).rule),
        )
        if record.workaround is None:
            diagnosis = self._describe_blockers(record, outcome, rewritten)
        else:
            diagnosis = self._describe_workaround(record.workaround, record.job, outcome, rewritten)
        if diagnosis.location is None:
            outcome.notes += [f"the search for the line stopped early: {error}" for error in record.errors]
        return replace(diagnosis, compiles=record.compile_count)

    def locate_fallback_operators(self, job: Job, outcome: Outcome, *, rewritten: bool) -> list[Operator]:
        """Return the operators that stay in PyTorch, each with its line on disk and its rule."""

        def locate_operator(operator: Operator) -> Operator:
            if operator.location is None or self._is_in_helper(operator.location, rewritten):
                return Operator(operator.name)
            blocker = self._describe_blocker(Blocker("unsupported-operator", (operator.location,)), job, rewritten)
            return Operator(operator.name, blocker.location, blocker.rule)

        located = {operator: locate_operator(operator) for operator in set(outcome.left)}
        return [located[operator] for operator in outcome.left]

    def locate_untested_entries(self, outcome: Outcome, *, rewritten: bool) -> list[Untested]:
        """Return `outcome.untested` with lines numbered as on disk. Helpers have tests of their own."""
        entries = (
            replace(
                entry,
                location=entry.location and self.versions.map_location_to_disk(entry.location, rewritten=rewritten),
            )
            for entry in outcome.untested
            if not (entry.location and self._is_in_helper(entry.location, rewritten))
        )
        return list(dict.fromkeys(entries))

    def _is_in_helper(self, location: Location, rewritten: bool) -> bool:
        return rewritten and self.versions.is_in_helper(location)

    def _describe_blockers(self, record: FailureRecord, outcome: Outcome, rewritten: bool) -> Diagnosis:
        job, reduction, (first, *others) = record.job, record.reduction, record.blockers
        first = self._describe_first_blocker(first, job, outcome, rewritten)
        if reduction is not None:
            first = _add_layer_advice(first, reduction, outcome)
        by_line = {first.location: first}
        for other in others[: 10 * _MAX_BLOCKERS]:
            if len(by_line) < _MAX_BLOCKERS:
                blocker = self._describe_blocker(other, job, rewritten)
                by_line.setdefault(blocker.location, blocker)
        diagnosis = _build_diagnosis(list(by_line.values()), (reduction and reduction.job) or job)
        return replace(diagnosis, fault="stack") if reduction and reduction.layer else diagnosis

    def _describe_workaround(self, workaround: Workaround, job: Job, outcome: Outcome, rewritten: bool) -> Diagnosis:
        cause, folded = classify_outcome(outcome), workaround.outcome
        if workaround.setting == "fold_sizes":
            advice = f"{explain_error(outcome)}; with --fold-sizes the engine is right"
            return Diagnosis("stack", advice=advice, job=job, cause=cause)
        # Report a line that constructs a batch norm layer, preferably in a file that was not rewritten.
        changed = self.versions.changes if rewritten else {}
        stacks = self.batch.get_reference(job).batch_norm_stacks
        stack = min(stacks, key=lambda stack: any(frame.path in changed for frame in stack), default=[])
        blocker = Blocker(cause, tuple(stack[:1]), "aten::batch_norm")
        blocker = self._describe_blocker(blocker, replace(job, sources=job.original), False, match_rules=False)
        result = f"another fault remains ({folded.status})" if folded.failed else "the engine is right"
        advice = f"the TorchScript frontend mishandles batch norm; with --fold-batch-norm {result}"
        if stack:
            name = next(name for name, rule in RULES.items() if rule.equivalent_setting == workaround.setting)
            advice += f"; to change the source instead, pass --extend-select {name} --unsafe-fixes"
            blocker = replace(blocker, rule=name)
        return replace(_build_diagnosis([replace(blocker, advice=advice)], job), fault="stack")

    def _describe_first_blocker(self, blocker: Blocker, job: Job, outcome: Outcome, rewritten: bool) -> Blocker:
        """If no rule reports the line that causes the failure, the compiler's message may identify one."""
        # No rule checks attributes, and analysing a large library is slow.
        match_rules = not re.search(UNSCRIPTABLE_ATTRIBUTE, outcome.message)
        blocker = self._describe_blocker(blocker, job, rewritten, match_rules=match_rules)
        if not blocker.rule and outcome.status == "error" and len(rules := find_rules_for_outcome(outcome)) == 1:
            blocker = replace(blocker, rule=rules[0].name)
        return blocker if blocker.advice or blocker.rule else replace(blocker, advice=explain_error(outcome))

    def _describe_blocker(self, blocker: Blocker, job: Job, rewritten: bool, *, match_rules: bool = True) -> Blocker:
        """Add the line, the rule and the advice to `blocker`, whose stack is numbered as in the text that ran."""
        if (location := find_user_frame(blocker.stack, lambda path: read_job_text(job, path))) is None:
            return replace(blocker, advice=get_advice(job.route, blocker))
        text = read_job_text(job, location.path)
        blocker = replace(
            blocker,
            stack=tuple(self.versions.map_location_to_disk(frame, rewritten=rewritten) for frame in blocker.stack),
            location=self.versions.map_location_to_disk(location, rewritten=rewritten),
            code="".join(split_lines(text)[location.line - 1 : location.line]).strip(),
            within=get_qualified_name(text, location.line),
        )
        has_no_rule = not match_rules or blocker.cause in ("lost-state", "timeout")
        if has_no_rule or (finding := self._find_finding(location, text, job)) is None:
            return replace(blocker, advice=get_advice(job.route, blocker))
        if finding.fix == "safe":
            advice = "" if self.versions.changes and not rewritten else "`trt-codemod apply` fixes it"
        elif finding.fix == "unsafe":
            advice = f"--unsafe-fixes fixes it: {finding.reason}"
        else:
            advice = "; ".join(filter(None, (finding.reason, finding.advice)))
        return replace(blocker, rule=finding.rule, advice=advice)

    def _find_finding(self, location: Location, text: str, job: Job) -> Finding | None:
        lines = find_statement_span(text, location.line)
        if (location, text) not in self._findings:
            try:
                observations = Observations.from_lines(text, lines, in_forward=True)
                analysis = self._linter.analyse_source(Path(location.path), text, observations)
                self._findings[location, text] = analysis.findings
            except SourceError:
                self._findings[location, text] = []
        target, findings = ROUTE_TARGETS[job.route], self._findings[location, text]
        matches = [finding for finding in findings if finding.line in lines and target in finding.targets]
        return min(matches, key=lambda finding: abs(finding.line - location.line), default=None)


def _build_diagnosis(blockers: list[Blocker], job: Job) -> Diagnosis:
    """The first of `blockers` is the cause of the failure."""
    first = blockers[0]
    return Diagnosis(
        fault="state" if first.cause == "lost-state" else "source" if first.location else "unknown",
        location=first.location,
        code=first.code,
        operator=first.operator,
        within=first.within,
        rule=first.rule,
        advice=first.advice,
        job=job,
        cause=first.cause,
        blockers=[blocker for blocker in blockers if blocker.location is not None],
    )


def _add_layer_advice(blocker: Blocker, reduction: ReductionResult, outcome: Outcome) -> Blocker:
    """Add the result of compiling the line's `torch.nn` layer in isolation."""
    if reduction.layer:
        advice = f"PyTorch's own {reduction.layer} fails alone; report it upstream"
        return replace(blocker, operator=reduction.operator, advice=blocker.advice if blocker.rule else advice)
    if reduction.passing_layer and outcome.status == "wrong":
        advice = f"{reduction.passing_layer} is right alone, and wrong in one engine with what precedes it"
        return replace(blocker, advice=advice)
    return blocker
