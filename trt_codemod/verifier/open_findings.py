"""Finds the wrong results that the rules report on the lines that a model executes."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from trt_codemod.analysis.runtime_facts import Observations
from trt_codemod.codemods.migrations.outdated_helper import OUTDATED
from trt_codemod.config.options import Options
from trt_codemod.core.errors import SourceError
from trt_codemod.core.findings import Effect, Finding
from trt_codemod.core.routes import ROUTE_TARGETS, Route, Target
from trt_codemod.core.rule import Rule, Violation
from trt_codemod.core.source import read_source, split_lines
from trt_codemod.linter.executed_lines import compute_executed_lines
from trt_codemod.linter.linter import Linter
from trt_codemod.linter.rule_selection import Policy
from trt_codemod.verifier.sources.line_mapping import try_parse_module
from trt_codemod.verifier.sources.versions import Versions


class _WrongResultPolicy(Policy):
    """Restricts each finding to the targets on which its effect is a wrong result."""

    def get_violation_effects(self, rule: Rule, violation: Violation) -> dict[Target, Effect]:
        return {
            target: effect
            for target, effect in super().get_violation_effects(rule, violation).items()
            if effect == "wrong"
        }


class OpenFindings:
    """`executed` has the lines that the original ran, by real path. The methods may be called from many threads."""

    def __init__(self, options: Options, executed: Mapping[str, set[int]]) -> None:
        self._options = replace(options, ignore=options.ignore | {OUTDATED.name})
        self._executed = executed
        self._lock = threading.Lock()
        self._findings: dict[tuple[str, str], list[Finding]] = {}

    @cached_property
    def _linter(self) -> Linter:
        return Linter(self._options, _WrongResultPolicy(self._options))

    def list_route_findings(self, route: Route, versions: Versions, *, rewritten: bool) -> tuple[Finding, ...]:
        """Return the findings for `route` in one version, with lines numbered as in the text of that version."""
        findings = []
        for path, lines in sorted(self._executed.items()):
            change = versions.changes.get(path)
            if change is not None and rewritten:
                line_numbers = range(1, len(split_lines(change.new)) + 1)
                findings += self._analyse_lines(
                    path, change.new, {n for n in line_numbers if change.map_to_old_line(n) in lines}
                )
            else:
                findings += self._analyse_lines(path, change.old if change else None, lines)
        return tuple(finding for finding in findings if ROUTE_TARGETS[route] in finding.targets)

    def _analyse_lines(self, path: str, text: str | None, lines: set[int]) -> list[Finding]:
        """Return the findings on `lines`. If `text` is None, the file is read from disk."""
        key = (path, text or "")
        with self._lock:
            if key not in self._findings:
                try:
                    text = read_source(path).text if text is None else text
                    observed = Observations.from_lines(
                        text, compute_executed_lines(try_parse_module(text), lines), in_forward=True
                    )
                    findings = self._linter.analyse_source(Path(path), text, observed).findings
                except SourceError:  # The file ran, so the analysis does not support its encoding or nesting depth.
                    findings = []
                self._findings[key] = [finding for finding in findings if finding.effect == "wrong"]
            return self._findings[key]
