"""Runs the rules over one file: source, then facts, findings, edits and new source."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

from trt_codemod.analysis.index.class_hierarchy import Project
from trt_codemod.analysis.index.model_scope import ModelScope
from trt_codemod.analysis.index.module_summary import parse_source
from trt_codemod.analysis.index.reachability import Reachability
from trt_codemod.analysis.index.references import References
from trt_codemod.analysis.index.source_provider import Overlay
from trt_codemod.analysis.index.summary_builder import summarise_module
from trt_codemod.analysis.runtime_facts import Observations
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit.registry import TargetSelection, find_helper_result, is_emitted_by
from trt_codemod.config.options import Options
from trt_codemod.core.available_fix import AvailableFix, HelperUpgrade
from trt_codemod.core.edits import Fix
from trt_codemod.core.errors import SourceError
from trt_codemod.core.findings import EFFECTS, Finding
from trt_codemod.core.positions import get_character_column
from trt_codemod.core.routes import Target
from trt_codemod.core.rule import Rule, Violation
from trt_codemod.core.source import normalize_newlines
from trt_codemod.core.suppressions import Suppressions
from trt_codemod.linter.dispatcher import Dispatcher, RuleMatch
from trt_codemod.linter.fix_loop import FileAnalysis, translate_parse_errors
from trt_codemod.linter.fix_selection import FixSelector
from trt_codemod.linter.helper_module import build_helper_module_texts
from trt_codemod.linter.incremental import PreviousPass
from trt_codemod.linter.rule_selection import Policy
from trt_codemod.profiles.samples import get_sample_path
from trt_codemod.project.cache import Cache
from trt_codemod.project.registry import ProjectRegistry
from trt_codemod.rewriter.helpers.inline_definitions import merge_targets
from trt_codemod.rewriter.patcher import Patcher, ProjectFile
from trt_codemod.rewriter.required_globals import find_shadowed_builtin
from trt_codemod.rewriter.result import Rewrite

__all__ = ["FileAnalysis", "Linter", "analyse_sample"]


class Linter:
    """`projects` caches file summaries, so use one instance for a whole run."""

    def __init__(self, options: Options, policy: Policy | None = None, projects: ProjectRegistry | None = None) -> None:
        self._options = options
        self._policy = policy or Policy(options)
        self._fix_selector = FixSelector(self._policy, analyse_sample)
        self._private_cache = Cache() if projects is None and options.cache else None
        self._projects = projects or ProjectRegistry(self._private_cache)
        self._dispatcher = Dispatcher(self._policy.select_rules(), self._fix_selector.get_targets, find_helper_result)
        self._patcher = Patcher(options, cache(self._get_helper_targets))

    def analyse_source(self, path: Path, text: str, observed: Observations | None = None) -> FileAnalysis:
        analysis = self._analyse_text(path, text, observed)
        if self._private_cache:
            self._private_cache.save_entries()
        return analysis

    def _analyse_rewrite(
        self, path: Path, describe_pass: Callable[[Rewrite], PreviousPass], rewrite: Rewrite, lines: set[int] | None
    ) -> FileAnalysis:
        line_filter = None if lines is None else Observations.from_lines(rewrite.text, lines)
        return self._analyse_text(path, rewrite.text, line_filter, describe_pass(rewrite))

    def _get_helper_targets(self, name: str) -> TargetSelection:
        rules = [rule for rule in self._policy.select_rules() if is_emitted_by(rule, name)]
        return merge_targets(*map(self._fix_selector.get_targets, rules)) or self._options.targets

    def _analyse_text(
        self, path: Path, text: str, observed: Observations | None, previous: PreviousPass | None = None
    ) -> FileAnalysis:
        real_path = Path(os.path.realpath(path))
        with translate_parse_errors(path):
            try:
                module, reachability = self._projects.open_module(real_path, text)
            except ValueError as error:  # such as a lone surrogate
                raise SourceError(str(path), f"syntax error: {error}") from error
            if observed is not None and not observed.matches_text(module.text):
                raise SourceError(str(path), "the file changed after the recipe ran")
            model_scope = previous.model_scope if previous else None
            if self._options.models and model_scope is None:
                model_scope = self._projects.compute_model_scope(real_path, self._options.models, reachability)
            if previous:
                reachability = _overlay_helper_modules(reachability, previous.rewrite)
            references = References(reachability)
            clean_functions = previous.find_unaffected_functions(module) if previous else {}
            matches = self._dispatcher.find_violations(module, references, observed, clean_functions)
            rule_findings = self._collect_findings(path, matches, model_scope)
            file = ProjectFile(path, text, module, reachability.project.sources)
            findings: dict[Finding, AvailableFix | HelperUpgrade | None] = {**self._patcher.check_helpers(file)}
            lines = observed and observed.executed_lines
            findings |= {
                finding: fix for finding, fix in rule_findings.items() if lines is None or finding.line in lines
            }
            is_suppressed = Suppressions(text, lambda: parse_source(module.text)).is_suppressed
            findings = {
                finding: fix for finding, fix in findings.items() if not is_suppressed(finding.rule, finding.line)
            }
        dependencies = [function for function in references.memo.dependencies if function.module is not module]
        used_modules = {function.module for function in references.bodies}
        self._projects.get_project_files(real_path).mark_module_analysed(module, used_modules)
        reanalyse = partial(self._analyse_rewrite, path, partial(PreviousPass, module, model_scope, clean_functions))
        unsafe_fixes = self._options.unsafe_fixes
        return FileAnalysis(file, findings, unsafe_fixes, self._patcher, reanalyse, dependencies, observed is not None)

    def _collect_findings(
        self, path: Path, matches: Iterable[RuleMatch], model_scope: ModelScope | None
    ) -> dict[Finding, AvailableFix | None]:
        findings: dict[Finding, AvailableFix | None] = {}
        subsumable: set[Finding] = set()
        offers_every_fix, fixed = self._policy.allows_every_fix, set[object]()
        for rule, violation, scope in matches:
            if model_scope is not None and scope.function not in model_scope:
                continue
            # Limiting the inputs is a last resort, for code that no earlier rule can fix.
            if not offers_every_fix and (violation.speculative or (rule.restricts_inputs and violation.node in fixed)):
                continue
            finding, fix = self._build_finding(path, scope, rule, violation)
            if finding.targets:
                fixed.update([violation.node] if fix else [])
                findings.setdefault(
                    finding, AvailableFix(fix, scope, self._fix_selector.get_targets(rule)) if fix else None
                )
                if rule.is_fallback and not offers_every_fix:
                    subsumable.add(finding)
        subsumed = _find_subsumed_findings(subsumable, findings.keys() - subsumable)
        return {finding: available_fix for finding, available_fix in findings.items() if finding not in subsumed}

    def _build_finding(self, path: Path, scope: Scope, rule: Rule, violation: Violation) -> tuple[Finding, Fix | None]:
        violation = self._policy.adapt_violation(rule, violation)
        effects = self._policy.get_violation_effects(rule, violation)
        fix, reason = violation.fix, violation.reason
        if (
            fix is not None
            and effects
            and (
                rejection := self._get_rejection_reason(scope, violation, fix)
                or self._fix_selector.get_rejection_reason(rule, effects)
            )
        ):
            fix, reason = None, rejection
        node, lines = violation.node, scope.function.module.lines
        last = node.end_lineno or node.lineno
        finding = Finding(
            path=str(path),
            line=node.lineno,
            column=get_character_column(lines[node.lineno - 1], node.col_offset) + 1,
            end_line=last,
            end_column=get_character_column(lines[last - 1], node.end_col_offset or 0) + 1,
            rule=rule.name,
            message=violation.message,
            targets=tuple(effects),
            effect=min(effects.values(), key=EFFECTS.index, default="fallback"),
            fix=None if fix is None else "unsafe" if fix.assumes else "safe",
            reason=reason if fix is None else fix.assumes and f"assumes that {fix.assumes}",
            advice="" if fix is not None and not fix.assumes else violation.advice or rule.advice,
            depends_on_values=rule.depends_on_values,
            restricts_inputs=fix is not None and fix.restricts_inputs,
        )
        return finding, fix

    @staticmethod
    def _get_rejection_reason(scope: Scope, violation: Violation, fix: Fix) -> str:
        """Return the reason why `fix` cannot be applied at `violation`, or "" if it can."""
        if scope.is_compiled_elsewhere(violation.node):
            return "this function is passed to another compiler, which may not support the fix"
        if name := find_shadowed_builtin(scope, fix):
            return f"the fix needs the builtin `{name}`, which this file redefines"
        return ""


def analyse_sample(rule: Rule, targets: tuple[Target, ...]) -> FileAnalysis:
    """Run only `rule` on its sample, with the fix variant for `targets` and no profile."""
    options = Options(select=frozenset({rule.name}), unsafe_fixes=True, profile=None)
    linter = Linter(options, Policy(options, fix_targets=targets), ProjectRegistry(isolated=True))
    return linter.analyse_source(path := get_sample_path(rule), path.read_text(encoding="utf-8"))


def _overlay_helper_modules(reachability: Reachability, rewrite: Rewrite) -> Reachability:
    """Add the helpers that `rewrite` imports, which the helper module on disk may not have yet."""
    texts = build_helper_module_texts(rewrite.required_helpers, {}, layout=False)
    modules = [summarise_module(path, normalize_newlines(text), find_helper_result) for path, text in texts.items()]
    return Reachability(Project(Overlay(reachability.project.sources, modules))) if modules else reachability


def _find_subsumed_findings(subsumable: set[Finding], others: set[Finding]) -> set[Finding]:
    """Return the `subsumable` findings that lie within one of `others` that breaks all of the same targets."""
    by_line: dict[int, list[Finding]] = {}
    for other in others if subsumable else ():
        for line in range(other.line, other.end_line + 1):
            by_line.setdefault(line, []).append(other)
    return {
        finding
        for finding in subsumable
        for other in by_line.get(finding.line, ())
        if (other.line, other.column) <= (finding.line, finding.column)
        if (finding.end_line, finding.end_column) <= (other.end_line, other.end_column)
        if set(finding.targets) <= set(other.targets)
    }
