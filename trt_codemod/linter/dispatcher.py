"""Passes each rule the nodes that it subscribes to, in the functions that a forward pass reaches."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from trt_codemod.analysis.dataflow.aliasing import AliasAnalysis
from trt_codemod.analysis.index.layer_construction import find_referencing_functions
from trt_codemod.analysis.index.module_summary import Function, Module, is_entry_name
from trt_codemod.analysis.index.reachability import CONSTRUCTORS
from trt_codemod.analysis.index.references import References
from trt_codemod.analysis.inference.interprocedural import Facts, HelperResults, Observer
from trt_codemod.analysis.inference.summary_cache import Memo
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.function_body import Body
from trt_codemod.codemods.emit.eager_fallback import is_eager_fallback
from trt_codemod.core.routes import EXPORT_TARGETS, Target
from trt_codemod.core.rule import IN_PLACE, BuilderCheck, Rule, Violation
from trt_codemod.linter.incremental import CleanFunctions

if TYPE_CHECKING:
    from trt_codemod.analysis.runtime_facts import Observations

RuleMatch = tuple[Rule, Violation, Scope]

_WRITING_METHODS = ("index_", "scatter_")
_SMALL_FUNCTION_SIZE = 60
"""In nodes."""


class Dispatcher:
    def __init__(
        self, rules: list[Rule], get_targets: Callable[[Rule], tuple[Target, ...]], helpers: HelperResults
    ) -> None:
        self._get_targets = get_targets
        self._helpers = helpers
        self._builders = [(rule, rule.check) for rule in rules if isinstance(rule.check, BuilderCheck)]
        self._rules = [(rule, rule.check) for rule in rules if not isinstance(rule.check, BuilderCheck)]
        self._by_node: dict[type, list[int]] = defaultdict(list)
        self._by_callee: dict[str, list[int]] = defaultdict(list)
        for rule_index, (rule, _) in enumerate(self._rules):
            for kind in rule.nodes:
                self._by_node[kind].append(rule_index)
            for name in rule.callees:
                self._by_callee[name].append(rule_index)

    def find_violations(
        self, module: Module, references: References, observed: Observations | None, clean_functions: CleanFunctions
    ) -> Iterator[RuleMatch]:
        """Skip the functions in `clean_functions`, and add to it those that are found to have no violation."""
        static_analyses = self._create_analyses(references, None)
        runtime_analyses = observed and self._create_analyses(references, {module.path: observed.refine_value})

        def iterate_matches(function: Function) -> Iterable[RuleMatch]:
            was_executed = observed is not None and observed.is_called_in_forward(function) and not function.is_helper
            if not was_executed and (
                self._is_irrelevant_method(function, *static_analyses) or not references.is_reachable(function)
            ):
                return ()
            matches = self._check_function(function, *static_analyses)
            if observed and runtime_analyses and observed.has_values_in(function):
                return observed.merge_matches(matches, self._check_function(function, *runtime_analyses))
            return matches

        for function in module.functions:
            if function in clean_functions or (observed is not None and observed.excludes_function(function)):
                continue
            with references.memo.track_dependencies() as dependencies:
                clean_functions[function] = dependencies
                for match in iterate_matches(function):
                    clean_functions.pop(function, None)
                    yield match
        for rule, check in self._builders:
            for function in find_referencing_functions(module, check.layers):
                scope = Scope(function, *static_analyses, self._get_targets(rule))
                yield from ((rule, violation, scope) for violation in check.find_violations(scope))

    def _is_irrelevant_method(self, function: Function, type_facts: Facts, alias_analysis: AliasAnalysis) -> bool:
        """Whether `function` is a small method without candidates, whose callers would be expensive to search for."""
        name = function.name
        if (
            function.node_count > _SMALL_FUNCTION_SIZE
            or function.owner is None
            or name in CONSTRUCTORS
            or is_entry_name(name)
        ):
            return False
        return not any(self._iterate_candidates(Scope(function, type_facts, alias_analysis, ())))

    def _create_analyses(
        self, references: References, observers: dict[Path, Observer] | None
    ) -> tuple[Facts, AliasAnalysis]:
        """Return the type facts, and the more expensive alias analysis."""
        memo = Memo({}) if observers else references.memo  # runtime facts are valid for one run only
        type_facts = Facts(references, memo, self._helpers, observers)
        return type_facts, AliasAnalysis(Facts(references, memo, self._helpers, observers, type_facts))

    def _check_function(
        self, function: Function, type_facts: Facts, alias_analysis: AliasAnalysis
    ) -> Iterator[RuleMatch]:
        body = type_facts.references.get_body(function)
        scope = Scope(function, alias_analysis.facts if _has_indexed_write(body) else type_facts, alias_analysis, ())
        for rule, check, node in self._iterate_candidates(scope):
            violation = check(scope, node)
            scope.clear_hoisted_names()
            if (
                violation is None
                or body.is_training_only(node)
                or body.is_dead_code(node)
                or is_eager_fallback(body, node)
            ):
                continue
            if rule.relevant_targets != EXPORT_TARGETS or not body.is_skipped_in_export(node):
                yield rule, violation, scope

    def _iterate_candidates(
        self, scope: Scope
    ) -> Iterator[tuple[Rule, Callable[[Scope, ast.AST], Violation | None], ast.AST]]:
        """Yield the nodes that pass each rule's `may_match`, with `scope.targets` set to that rule's targets."""
        for rule_index, nodes in sorted(self._group_nodes_by_rule(scope).items()):
            rule, check = self._rules[rule_index]
            scope.targets = self._get_targets(rule)
            for node in nodes:
                if rule.may_match is None or rule.may_match(scope, node):
                    yield rule, check, node

    def _group_nodes_by_rule(self, scope: Scope) -> dict[int, list[ast.AST]]:
        nodes_by_rule: dict[int, list[ast.AST]] = defaultdict(list)
        for kind, nodes in scope.body.by_type.items():
            for rule_index in self._by_node.get(kind, ()):
                nodes_by_rule[rule_index] += nodes
        by_callee = self._by_callee
        for call in scope.body.calls:
            name = scope.get_callee_name(call)
            rule_indices = by_callee.get(name, ())
            if name.endswith("_"):
                rule_indices = sorted({*rule_indices, *by_callee.get(name[:-1], ()), *by_callee.get(IN_PLACE, ())})
            for rule_index in rule_indices:
                nodes_by_rule[rule_index].append(call)
        return nodes_by_rule


def _has_indexed_write(body: Body) -> bool:
    """Whether `body` writes through a subscript, or with a method that takes indices."""
    for node in body.by_type.get(ast.Subscript, ()):
        is_stored = isinstance(node, ast.Subscript) and type(node.ctx) is ast.Store
        if is_stored and not isinstance(getattr(queries.list_children(node)[1], "value", None), str):
            return True
    for call in body.calls:
        name = queries.get_called_name(call)
        has_subscript_receiver = isinstance(getattr(call.func, "value", None), ast.Subscript)
        if name.endswith("_") and (has_subscript_receiver or name.startswith(_WRITING_METHODS)):
            return True
    return False
