"""Rewrites each rule's sample, and matches the rewrites with their measurements."""

from functools import cache

from trt_codemod.analysis.syntax.digest import compute_code_digest
from trt_codemod.codemods import RULES
from trt_codemod.codemods.emit.registry import TARGET_SELECTIONS
from trt_codemod.core.findings import Finding
from trt_codemod.core.routes import ROUTES, TARGETS, Target
from trt_codemod.core.rule import Rule
from trt_codemod.linter.linter import analyse_sample
from trt_codemod.profiles.model import FixVariant, RuleMeasurement
from trt_codemod.profiles.samples import compute_sample_digest, get_sample_path


def rewrite_sample(rule: Rule, targets: tuple[Target, ...] = TARGETS, *, layout: bool = True) -> tuple[str, str]:
    """Return the sample before and after the rule's fix variant for `targets`, regardless of any profile."""
    original = get_sample_path(rule).read_text(encoding="utf-8")
    return original, analyse_sample(rule, targets).apply_fixes(layout=layout).text


@cache
def generate_fix_variants(rule_name: str) -> dict[str, list[tuple[Target, ...]]]:
    """Map each distinct rewrite of the rule's sample to the selections of targets that produce it."""
    variants: dict[str, list[tuple[Target, ...]]] = {}
    for targets in TARGET_SELECTIONS:
        original, rewritten = rewrite_sample(RULES[rule_name], targets, layout=False)
        if rewritten != original:
            variants.setdefault(rewritten, []).append(targets)
    return variants


def list_sample_findings(rule: Rule) -> list[Finding]:
    return analyse_sample(rule, TARGETS).findings


def select_current_results(rule: Rule, recorded: RuleMeasurement | None) -> RuleMeasurement:
    """Return the rule's current sample and fix variants, each with the results in `recorded` for the same code."""
    variants = tuple(
        FixVariant(compute_code_digest(source), () if selections == TARGET_SELECTIONS else tuple(selections), {})
        for source, selections in generate_fix_variants(rule.name).items()
    )
    current = RuleMeasurement(compute_sample_digest(get_sample_path(rule)), {}, variants)
    return current if recorded is None else current.merge_routes(recorded, ROUTES)
