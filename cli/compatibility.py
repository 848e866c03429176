"""A profile as a table, for `probe` and for the rule reference."""

from collections.abc import Sequence

from trt_codemod.codemods import RULES
from trt_codemod.core.routes import Route
from trt_codemod.profiles.model import FixVariant, Profile, RuleMeasurement

UNMEASURED = "unmeasured"

LEGEND = (
    "before -> after the fix, or one word if it changes nothing. right: ran on TensorRT and agrees with PyTorch;\n"
    "fallback: the same, with operators left in PyTorch; wrong: a different result; !: the fix is worse;\n"
    "unmeasured: the present code has no record on this toolchain."
)


def build_rows(profile: Profile, routes: Sequence[Route]) -> list[list[str]]:
    """A heading row, then a row for each variant of each rule's fix."""
    table = [["rule", *routes]]
    for name, measurement in profile.rules.items():
        for index, variant in enumerate(measurement.fix_variants or (None,)):
            label = f"{name} for {','.join(_get_variant_targets(name, variant))}" if variant and index else name
            table.append([label, *(_format_cell(measurement, variant, route) for route in routes)])
    return table


def list_unmeasured_code(name: str, measurement: RuleMeasurement, routes: Sequence[Route]) -> list[str]:
    """Describe the sample and each fix variant of the rule `name` that has no result on some of `routes`."""
    missing = {"the sample": [route for route in routes if route not in measurement.before]}
    for variant in measurement.fix_variants:
        label = f"the fix for {','.join(_get_variant_targets(name, variant))}" if variant.selections else "the fix"
        missing[label] = [route for route in routes if route in variant.routes and route not in variant.after]
    return [f"{label} (on {', '.join(absent)})" for label, absent in missing.items() if absent]


def _get_variant_targets(name: str, variant: FixVariant) -> tuple[str, ...]:
    """Return the smallest selection that produces `variant` and has a target that the rule `name` declares."""
    declared = [selection for selection in variant.selections if not RULES[name].effects.keys().isdisjoint(selection)]
    return min(declared, key=len, default=variant.targets)


def _format_cell(measurement: RuleMeasurement, variant: FixVariant | None, route: Route) -> str:
    before, after = measurement.before.get(route), variant.after.get(route) if variant else None
    if before is None:
        return UNMEASURED
    if after is None:
        return f"{before.label} -> {UNMEASURED}" if variant and route in variant.routes else before.label
    if after.label == before.label:
        return before.label
    return f"{before.label} -> {after.label}{'!' * after.is_worse_than(before)}"
