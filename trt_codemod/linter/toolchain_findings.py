"""Restricts a finding to the toolchain of the active profile."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from trt_codemod.analysis.syntax.queries import get_called_name
from trt_codemod.codemods.operator_support.table import FAILING_ENTRIES, TOOLCHAINS, OperatorFailure
from trt_codemod.codemods.operator_support.violations import REPORTED_ENTRIES, OperatorViolation
from trt_codemod.core.routes import ROUTE_TARGETS, Target
from trt_codemod.core.rule import Rule, Violation
from trt_codemod.profiles.bundled import DEFAULT_PROFILE, find_bundled_name, is_bundled, load_derived_profiles
from trt_codemod.profiles.derived import DerivedProfile


class ToolchainFilter:
    """`choice` is a value of `Options.profile`."""

    def __init__(self, choice: Path | None) -> None:
        self._choice = choice

    @cached_property
    def _name(self) -> str | None:
        """The bundled profile that is pinned, or that has the versions of the user's profile."""
        from trt_codemod.profiles.serialization import read_profile

        if self._choice is None or self._choice == DEFAULT_PROFILE:
            return None
        if is_bundled(self._choice):
            return self._choice.stem
        toolchain = read_profile(self._choice).toolchain
        return find_bundled_name(toolchain.torch_tensorrt, toolchain.tensorrt, rtx=toolchain.rtx)

    @cached_property
    def _derived_profiles(self) -> dict[str, DerivedProfile]:
        return load_derived_profiles()

    @cached_property
    def _derived(self) -> DerivedProfile | None:
        return self._derived_profiles.get(self._name) if self._name else None

    def get_exempt_targets(self, rule: Rule, violation: Violation | None = None) -> set[Target]:
        """Return the targets that a pinned derived profile disables. A user's own profile measures the rule."""
        return (
            _find_exempt_targets(self._derived, rule, violation)
            if self._derived and is_bundled(self._choice)
            else set()
        )

    def select_failures(self, violation: OperatorViolation) -> OperatorViolation:
        """Return `violation` with only the failures of this toolchain, or with all if it has no operator table."""
        if self._name in TOOLCHAINS:
            return violation.replace_failures(
                failure for failure in violation.failures if failure.toolchain == self._name
            )
        return (
            violation.replace_failures(_exclude_exempt_failures(self._derived, violation.failures))
            if self._derived
            else violation
        )

    def qualify_message(self, rule: Rule, violation: Violation, targets: Collection[Target]) -> Violation:
        """With no profile pinned, say in the message if the finding on `targets` holds only for some toolchains."""
        if self._choice != DEFAULT_PROFILE or not targets:
            return violation
        gaps = [_find_exempt_targets(profile, rule, violation) for profile in self._derived_profiles.values()]
        rtx_only = [target for target in targets if gaps and all(target in exempt for exempt in gaps)]
        if rtx_only:
            scope = "" if len(rtx_only) == len(targets) else f"on {' and '.join(rtx_only)}, "
            return replace(violation, message=f"{violation.message} ({scope}only with TensorRT-RTX)")
        if isinstance(violation, OperatorViolation):
            affected = {failure.toolchain for failure in violation.failures if ROUTE_TARGETS[failure.route] in targets}
            if names := [name for name in TOOLCHAINS if name in affected and len(affected) < len(TOOLCHAINS)]:
                return replace(violation, message=f"{violation.message} (on the {' and '.join(names)} toolchain)")
        return violation


def _exclude_exempt_failures(profile: DerivedProfile, failures: Iterable[OperatorFailure]) -> list[OperatorFailure]:
    return [failure for failure in failures if failure.route not in profile.operators.get(failure.entry_name, ())]


def _find_exempt_targets(profile: DerivedProfile, rule: Rule, violation: Violation | None) -> set[Target]:
    """Return the targets on which `violation`, or any violation of `rule`, fails only for a gap in TensorRT-RTX."""
    if isinstance(violation, OperatorViolation):
        targets, failures = {ROUTE_TARGETS[failure.route] for failure in violation.failures}, violation.failures
    else:
        # The operator table is more exact than a rule's sample for a call such as `masked_select` or `scatter_add`.
        entry = FAILING_ENTRIES.get(f"torch.{get_called_name(violation.node).removesuffix('_')}") if violation else None
        targets, failures = set(profile.rules.get(rule.name, ())), entry.static_failures if entry else ()
        # The operator's own rule reports it, and reports nothing else at that call.
        if entry and entry not in REPORTED_ENTRIES:
            targets |= {ROUTE_TARGETS[failure.route] for failure in failures}
    return targets - {ROUTE_TARGETS[failure.route] for failure in _exclude_exempt_failures(profile, failures)}
