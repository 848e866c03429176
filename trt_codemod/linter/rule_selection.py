"""Decides which rules run, and for which targets each one reports.

The options and the active profiles decide. With several profiles, a rule reports if any of their toolchains needs it.
A measurement of a sample that has changed since is ignored.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from trt_codemod.codemods.operator_support.violations import OperatorViolation
from trt_codemod.config.options import ALL, Options
from trt_codemod.core.findings import EFFECTS, Effect
from trt_codemod.core.routes import TARGETS, Target, get_target_routes
from trt_codemod.linter.toolchain_findings import ToolchainFilter
from trt_codemod.profiles.bundled import is_bundled, load_active_profiles
from trt_codemod.profiles.samples import is_sample_current

if TYPE_CHECKING:
    from trt_codemod.core.rule import Rule, Violation
    from trt_codemod.profiles.model import Profile, RuleMeasurement

Effects = Mapping[Target, Effect]

_HALF_PRECISIONS = ("fp16", "mixed")
"""The precisions that `Rule.when` calls half. bfloat16 has the range of float32, so it is not among them."""


class Policy:
    """`fix_targets` makes every rule emit the fix variant for those targets, whichever targets are selected."""

    allows_every_fix = False
    """Whether speculative and subsumed violations are reported, and no profile rejects a fix."""

    def __init__(self, options: Options, fix_targets: tuple[Target, ...] | None = None) -> None:
        self.options = options
        self.fix_targets = fix_targets
        self._toolchain_filter = ToolchainFilter(options.profile)
        self._effects_by_rule: dict[str, Effects] = {}

    @cached_property
    def profiles(self) -> Mapping[str, Profile]:
        return load_active_profiles(self.options.profile)

    def get_measurements(self, rule: Rule) -> dict[str, RuleMeasurement]:
        """Return the rule's measurement by the name of each active profile that has one."""
        return {name: profile.rules[rule.name] for name, profile in self.profiles.items() if rule.name in profile.rules}

    def select_rules(self) -> list[Rule]:
        """Return the rules to run, in their order of precedence."""
        from trt_codemod.codemods import RULES

        return [rule for rule in RULES.values() if self._is_selected(rule) and self.is_relevant(rule)]

    def is_relevant(self, rule: Rule) -> bool:
        """Whether to run `rule`. Even if its sample passes on this toolchain, one of its violations may fail."""
        return self._affects_selected_target(rule.effects) or self._affects_selected_target(self.get_rule_effects(rule))

    def get_rule_effects(self, rule: Rule) -> Effects:
        """Return the worst effect of the rule's pattern on each target, selected or not, over the active toolchains."""
        exempt = self._toolchain_filter.get_exempt_targets(rule)
        return {target: effect for target, effect in self._get_measured_effects(rule).items() if target not in exempt}

    def _get_measured_effects(self, rule: Rule) -> Effects:
        if rule.name not in self._effects_by_rule:
            effects = [_get_toolchain_effects(rule, profile.rules.get(rule.name)) for profile in self.profiles.values()]
            self._effects_by_rule[rule.name] = merge_worst_effects(effects) if effects else rule.effects
        return self._effects_by_rule[rule.name]

    def adapt_violation(self, rule: Rule, violation: Violation) -> Violation:
        """Return `violation` with the message and the effects that it has under the active profile."""
        if isinstance(violation, OperatorViolation):
            violation = self._toolchain_filter.select_failures(violation)
        if self.allows_every_fix:  # The installed compiler decides whether the violation fails.
            return violation
        return self._toolchain_filter.qualify_message(rule, violation, self.get_violation_effects(rule, violation))

    def get_violation_effects(self, rule: Rule, violation: Violation) -> dict[Target, Effect]:
        """Return the effect of `violation` on each selected target."""
        if isinstance(violation, OperatorViolation) and not violation.failures:
            return {}
        effects, exempt = self._get_measured_effects(rule), self._toolchain_filter.get_exempt_targets(rule, violation)
        if violation.effects:
            # The sample is evidence only for the rule's declared targets, and for violations that claim all of those.
            claimed = {
                target: effect
                for target, effect in violation.effects.items()
                if target in effects or target not in rule.effects
            }
            effects = {**effects, **claimed} if violation.effects.keys() >= rule.effects.keys() else claimed
        selected = (target for target in TARGETS if target in self.options.targets and target not in exempt)
        return {target: effects[target] for target in selected if target in effects}

    def _is_selected(self, rule: Rule) -> bool:
        options = self.options
        if rule.name in options.ignore:
            return False
        selections = [names for names in (options.select, options.extend_select) if names and rule.name in names]
        if selections:
            is_named = any(ALL not in names for names in selections)
            return is_named or (self.matches_deployment(rule) and not rule.restricts_inputs)
        if options.select is not None or rule.opt_in or not self.matches_deployment(rule):
            return False
        return not rule.on_request or self._is_requested(rule)

    def matches_deployment(self, rule: Rule) -> bool:
        if rule.when == "dynamic":
            return bool(self.options.dynamic)
        return rule.when is None or self.options.precision in _HALF_PRECISIONS

    def _is_requested(self, rule: Rule) -> bool:
        """Whether the user named one of the rule's targets, or measured its failure on their own toolchain."""
        if self.options.named_targets and self._affects_selected_target(rule.effects):
            return True
        return not is_bundled(self.options.profile) and any(
            measurement.list_failing_routes(self.options.targets) and is_sample_current(rule, measurement)
            for measurement in self.get_measurements(rule).values()
        )

    def _affects_selected_target(self, effects: Effects) -> bool:
        return any(target in effects for target in self.options.targets)


def _get_toolchain_effects(rule: Rule, measurement: RuleMeasurement | None) -> Effects:
    if measurement is None:
        return rule.effects
    effects = compute_measured_effects(rule, measurement)
    return effects if effects == rule.effects or is_sample_current(rule, measurement) else rule.effects


def merge_worst_effects(effects_per_toolchain: Iterable[Effects]) -> dict[Target, Effect]:
    all_effects = list(effects_per_toolchain)
    by_target = {target: [effects[target] for effects in all_effects if target in effects] for target in TARGETS}
    return {target: min(effects, key=EFFECTS.index) for target, effects in by_target.items() if effects}


def compute_measured_effects(rule: Rule, measurement: RuleMeasurement) -> dict[Target, Effect]:
    """Return the rule's declared effects, corrected by the results of its sample."""
    effects = {}
    for target in rule.relevant_targets:
        declared = rule.effects.get(target)
        results = [measurement.before.get(route) for route in get_target_routes([target])]
        effect = min((result.effect for result in results if result and result.effect), key=EFFECTS.index, default=None)
        if effect is None:
            # A user who enables an opt-in rule needs it for another toolchain.
            effect = declared if rule.opt_in or None in results else None
        elif effect == "error" and declared == "wrong":
            effect = declared  # One violation that stops the compilation hides the wrong results of the others.
        elif effect == "fallback" and not declared:
            # Only a fix that removes the fallback shows that the rule's pattern causes it.
            is_cause = any(measurement.list_resolved_routes(variant, [target]) for variant in measurement.fix_variants)
            effect = effect if is_cause else None
        if effect:
            effects[target] = effect
    return effects
