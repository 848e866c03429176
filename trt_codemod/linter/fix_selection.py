"""Selects the variant of each rule's fix, and rejects a fix that the active profiles show to be harmful or useless.

A fix must cause no regression on any active toolchain. A measurement of a fix that has changed since is ignored.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from trt_codemod.analysis.syntax.digest import compute_code_digest
from trt_codemod.profiles.bundled import is_bundled
from trt_codemod.profiles.samples import is_sample_current

if TYPE_CHECKING:
    from trt_codemod.core.routes import Target
    from trt_codemod.core.rule import Rule
    from trt_codemod.linter.fix_loop import FileAnalysis
    from trt_codemod.linter.rule_selection import Effects, Policy
    from trt_codemod.profiles.model import FixVariant, RuleMeasurement


class FixSelector:
    """`analyse_sample` runs one rule on its sample, with the fix variant for the given targets."""

    def __init__(self, policy: Policy, analyse_sample: Callable[[Rule, tuple[Target, ...]], FileAnalysis]) -> None:
        self._policy = policy
        self._selected_targets = policy.options.targets
        self._analyse_sample = analyse_sample
        self._targets_by_rule: dict[str, tuple[Target, ...]] = {}
        self._fix_digests: dict[tuple[str, tuple[Target, ...]], str] = {}

    def get_targets(self, rule: Rule) -> tuple[Target, ...]:
        """Return the targets to emit the fix for: the selected ones, unless another variant measured better on them."""
        if self._policy.fix_targets is not None:
            return self._policy.fix_targets
        if rule.name not in self._targets_by_rule:
            self._targets_by_rule[rule.name] = self._choose_targets(rule)
        return self._targets_by_rule[rule.name]

    def get_rejection_reason(self, rule: Rule, effects: Effects) -> str:
        """Return why a violation with `effects` gets no fix, or an empty string if it may have one."""
        if self._policy.allows_every_fix:
            return ""
        variants = self._get_measured_variants(rule, self.get_targets(rule))
        for name, (measurement, variant) in variants.items():
            routes = measurement.list_regressed_routes(variant, self._selected_targets)
            if routes and self._is_current(rule, measurement, variant):
                changes = ", ".join(
                    f"{route} ({measurement.before[route].label} becomes {variant.after[route].label})"
                    for route in routes
                )
                flags = "--target or --profile" if len(self._policy.profiles) > 1 else "--target"
                return f"on {self._describe_toolchain(name)} the fix is worse for {changes}; {flags} can exclude that"
        if any(measurement.list_resolved_routes(variant, effects) for measurement, variant in variants.values()):
            return ""
        for name, (measurement, variant) in variants.items():
            routes = [route for route in measurement.list_failing_routes(effects) if route in variant.after]
            if routes and self._is_current(rule, measurement, variant):
                results = ", ".join(f"{route} ({variant.after[route].label})" for route in routes)
                return f"on {self._describe_toolchain(name)} the fix does not resolve {results}"
        return ""

    def _describe_toolchain(self, name: str) -> str:
        return f"the {name} toolchain" if is_bundled(self._policy.options.profile) else "the profile's toolchain"

    def _get_measured_variants(
        self, rule: Rule, targets: tuple[Target, ...]
    ) -> dict[str, tuple[RuleMeasurement, FixVariant]]:
        """Return the fix variant for `targets`, by the name of each profile that measured it."""
        return {
            name: (measurement, variant)
            for name, measurement in self._policy.get_measurements(rule).items()
            if (variant := measurement.find_fix_variant(targets))
        }

    def _choose_targets(self, rule: Rule) -> tuple[Target, ...]:
        selected = self._selected_targets

        def score_variant(targets: tuple[Target, ...]) -> int:
            pairs = self._get_measured_variants(rule, targets).values()
            if any(measurement.list_regressed_routes(variant, selected) for measurement, variant in pairs):
                return 0
            return 1 + sum(len(measurement.list_resolved_routes(variant, selected)) for measurement, variant in pairs)

        defaults = self._get_measured_variants(rule, selected).values()
        variants = (variant for measurement, _ in defaults for variant in measurement.fix_variants)
        alternatives = (variant.targets for variant in variants if variant.covers_targets(selected))
        best = max((selected, *alternatives), key=score_variant)
        compared = [*defaults, *self._get_measured_variants(rule, best).values()]
        return best if best == selected or all(self._is_current(rule, *pair) for pair in compared) else selected

    def _is_current(self, rule: Rule, measurement: RuleMeasurement, variant: FixVariant) -> bool:
        """Rewriting a sample is slow, so call this only where `variant` would reject or replace a fix."""
        if not is_sample_current(rule, measurement):
            return False
        if (key := (rule.name, variant.targets)) not in self._fix_digests:
            rewrite = self._analyse_sample(rule, variant.targets).apply_fixes(layout=False)
            self._fix_digests[key] = compute_code_digest(rewrite.text)
        return self._fix_digests[key] == variant.digest
