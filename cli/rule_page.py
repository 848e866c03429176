"""Describes one rule in Markdown, for `explain` and for the rule reference."""

from collections.abc import Iterable, Iterator

from trt_codemod.cli.compatibility import UNMEASURED, list_unmeasured_code
from trt_codemod.cli.tables import format_markdown_table
from trt_codemod.cli.text_output import EFFECT_DESCRIPTIONS
from trt_codemod.codemods import RULES
from trt_codemod.codemods.migrations.outdated_helper import OUTDATED
from trt_codemod.core.routes import ROUTES, TARGETS, Route
from trt_codemod.core.rule import Rule
from trt_codemod.linter.rule_samples import list_sample_findings, rewrite_sample, select_current_results
from trt_codemod.profiles.bundled import load_bundled_profiles, load_derived_profiles
from trt_codemod.profiles.model import RuleMeasurement

_CONDITIONS = {
    "dynamic": "It runs with `--dynamic`, or with a recipe whose sizes vary.",
    "half": "It runs with `--precision fp16` or `mixed`, or with a recipe that sets one of them as its `PRECISION`.",
}


def list_rule_names() -> list[str]:
    """Every name that a finding can have."""
    return [*RULES, OUTDATED.name]


def render_blocks(name: str) -> Iterable[str]:
    """The headings and paragraphs of a page."""
    if name == OUTDATED.name:
        return f"# {name}", OUTDATED.summary.capitalize() + ".", OUTDATED.description
    return _render_rule_blocks(RULES[name])


def _render_rule_blocks(rule: Rule) -> Iterator[str]:
    """The first paragraph of a rule's description gives the failure, and the rest its fix."""
    failure, _, fix = rule.description.strip().partition("\n\n")
    yield f"# {rule.name}"
    yield from ("## What it finds", rule.summary.rstrip(".") + ".")
    yield "\n".join(f"- {target}: {EFFECT_DESCRIPTIONS[effect]}" for target, effect in rule.effects.items())
    yield from _describe_conditions(rule)
    yield from ("## Why it matters", failure)
    if fix:
        yield from ("## What it does", fix)
    yield from ("## Example", *_render_example(rule))
    yield from ("## When the fix is unsafe", *_describe_safety(rule))
    yield from ("## Evidence", *_describe_evidence(rule), *_describe_derived_profiles(rule))


def _describe_conditions(rule: Rule) -> Iterator[str]:
    if rule.depends_on_values:
        yield "The failure depends on the values, so a model with this finding may be right as it is."
    if rule.opt_in:
        yield f"The rule is opt-in: turn it on with `--extend-select {rule.name}`."
    elif rule.when:
        yield _CONDITIONS[rule.when]
    elif rule.on_request:
        targets = " or ".join(f"`{target}`" for target in rule.effects)
        yield f"It runs when you select it or name {targets} as a target, or if your own profile shows the failure."


def _render_example(rule: Rule) -> Iterator[str]:
    before, after = (code.strip("\n") for code in rewrite_sample(rule))
    if before == after:
        yield f"The rule reports this code, and leaves it for you to change:\n\n```python\n{before}\n```"
    else:
        yield f"Before:\n\n```python\n{before}\n```"
        yield f"After:\n\n```python\n{after}\n```"


def _describe_safety(rule: Rule) -> Iterator[str]:
    if rule.unsafe:
        yield rule.unsafe.strip()
    findings = list_sample_findings(rule)
    assumptions = dict.fromkeys(finding.reason for finding in findings if finding.fix == "unsafe")
    if assumptions:
        yield f"The example's fix is unsafe, so it needs `--unsafe-fixes`. It {', and it '.join(assumptions)}."
    elif any(finding.fix for finding in findings):
        general = "" if rule.unsafe else " A finding whose fix is unsafe states what that fix assumes."
        yield f"The example's fix is safe.{general}"
    else:
        yield "The example gets no fix."
    yield f"Where there is no safe fix, the advice is: {rule.advice.rstrip('.')}."


def _describe_evidence(rule: Rule) -> Iterator[str]:
    profiles = load_bundled_profiles()
    current = {name: select_current_results(rule, profile.rules.get(rule.name)) for name, profile in profiles.items()}
    if measured := {name: results for name, results in current.items() if results.before}:
        yield "`trt-codemod probe` compiled the example and compared each engine's output with PyTorch's."
        rows = [["route", *(f"{name} {when}" for name in measured for when in ("before", "after"))]]
        for route in ROUTES:
            rows.append([route, *(cell for results in measured.values() for cell in _format_cells(results, route))])
        yield format_markdown_table(rows)
        yield "\n".join(f"- {name}: {profiles[name].toolchain.format_versions()}" for name in measured)
    else:
        yield "This example is unmeasured: no record matches its present code."
    for name, results in current.items():
        if measured and (unmeasured := list_unmeasured_code(rule.name, results, profiles[name].routes)):
            yield f"Unmeasured on {name}, as no record matches the present code: {'; '.join(unmeasured)}."


def _describe_derived_profiles(rule: Rule) -> Iterator[str]:
    for name, profile in load_derived_profiles().items():
        exemptions = [f"this pattern on {' and '.join(profile.rules[rule.name])}"] if rule.name in profile.rules else []
        for operator, routes in profile.operators.items():
            if (callee := operator.partition(" ")[0].rpartition(".")[2]) in rule.callees:
                exemptions.append(f"`{callee}` on the route{'s' * (len(routes) > 1)} {', '.join(routes)}")
        if exemptions:
            yield (
                f"The profile `{name}` is derived from documentation, not measured. It takes these failures for gaps "
                f"in TensorRT-RTX: {'; '.join(exemptions)}. A target is not reported if all of its failures are gaps."
            )


def _format_cells(measurement: RuleMeasurement, route: Route) -> tuple[str, str]:
    """Return the results on `route` before and after the fix that the example shows."""
    if route not in measurement.before:
        return UNMEASURED, "-"
    if (variant := measurement.find_fix_variant(TARGETS)) is None:
        return measurement.before[route].label, "-"
    return measurement.before[route].label, variant.after[route].label if route in variant.after else UNMEASURED
