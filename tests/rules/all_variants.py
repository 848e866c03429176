"""Collects the variants of each `variants*.py` file in this directory."""

import importlib
from pathlib import Path

from execution_modes import BASIC_MODES, EXECUTION_MODES
from harness import rewrite_source

from trt_codemod.codemods import RULES
from trt_codemod.linter.rule_samples import list_sample_findings, rewrite_sample

VARIANTS = [
    variant
    for path in sorted(Path(__file__).parent.glob("variants*.py"))
    for variant in importlib.import_module(path.stem).VARIANTS
]
TARGETS = {variant.name: variant.targets for variant in VARIANTS}


def collect_source_pairs():
    """Return each variant and `fix_` case before and after its rewrite. benchmarks/forms.py compiles them."""
    regression_cases = {
        path.stem: path.read_text() for path in sorted(Path(__file__).with_name("cases").glob("fix_*.py"))
    }
    return {
        **{variant.name: (variant.source, rewrite_source(variant.source, **variant.options)) for variant in VARIANTS},
        **{name: (source, rewrite_source(source)) for name, source in regression_cases.items()},
    }


def select_execution_modes(rule):
    """Return the execution modes in which the rewritten sample of `rule` must work."""
    if rule.name == "value-slice":  # Its loop is unrolled, and the other sizes change the number of segments.
        return [mode for mode in BASIC_MODES if mode != "onnx at other sizes"]
    return list(
        EXECUTION_MODES if all(finding.fix != "unsafe" for finding in list_sample_findings(rule)) else BASIC_MODES
    )


def collect_cases(is_selected):
    """Return `(before, after, modes)` for each variant, sample and rewritten model in `execution_mode_cases/`."""
    cases = {
        f"{name} (sample)": (*rewrite_sample(rule), select_execution_modes(rule))
        for name, rule in RULES.items()
        if is_selected(name)
    }
    for variant in (variant for variant in VARIANTS if is_selected(variant.name)):
        cases[variant.name] = (
            variant.source,
            rewrite_source(variant.source, **variant.options),
            list(BASIC_MODES if variant.unsafe else EXECUTION_MODES),
        )
    for path in sorted(Path(__file__).with_name("execution_mode_cases").glob("*.py")):
        if is_selected(path.stem) and (after := rewrite_source(path.read_text())) != path.read_text():
            cases[path.stem] = path.read_text(), after, list(EXECUTION_MODES)
    return cases
