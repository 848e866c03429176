"""Runs each variant and each sample before and after its rewrite."""

import pytest
import torch
from all_variants import VARIANTS, select_execution_modes
from execution_modes import BASIC_MODES, EXECUTION_MODES, FAST_MODES, find_regressions
from harness import assert_same, collect_findings, instantiate_model, record_behaviour, rewrite_source

from trt_codemod.codemods import RULES
from trt_codemod.linter.rule_samples import rewrite_sample

parametrize_variants = pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
parametrize_rules = pytest.mark.parametrize("rule", RULES.values(), ids=lambda rule: rule.name)


@parametrize_variants
def test_rewritten_variant_has_no_findings(variant):
    assert {finding.rule for finding in collect_findings(variant.source, **variant.options) if finding.fix} >= {
        variant.rule
    }
    after = rewrite_source(variant.source, **variant.options)
    assert after != variant.source
    assert collect_findings(after, **variant.options) == []
    assert_same(record_behaviour(after), record_behaviour(variant.source), 1e-5 if variant.unsafe else 0)


@parametrize_variants
def test_rewritten_variant_works_in_every_execution_mode(variant):
    after = rewrite_source(variant.source, **variant.options)
    _, *rest = instantiate_model(variant.source)[1]
    other_inputs = [(eval(code, {"torch": torch}), *rest) for code in variant.dynamic.values()]
    assert (
        find_regressions(variant.source, after, BASIC_MODES if variant.unsafe else EXECUTION_MODES, other_inputs) == {}
    )


@parametrize_rules
def test_rewritten_sample_has_no_findings_or_regressions(rule):
    before, after = rewrite_sample(rule)
    assert after != before
    assert collect_findings(after, select=frozenset({rule.name})) == []
    safe = all(finding.fix == "safe" for finding in collect_findings(before, select=frozenset({rule.name})))
    assert_same(record_behaviour(after), record_behaviour(before), 0 if safe else 1e-5)
    assert find_regressions(before, after, select_execution_modes(rule)) == {}


@parametrize_rules
def test_sample_rewritten_for_fewer_targets_has_no_regressions(rule):
    """A model that is rewritten for one route still has to script, trace and train."""
    before, default_rewrite = rewrite_sample(rule)
    specialised = {
        rewrite_sample(rule, targets)[1] for targets in [("dynamo", "onnx"), *((target,) for target in rule.effects)]
    }
    modes = [mode for mode in FAST_MODES if mode == "eager" or mode in select_execution_modes(rule)]
    for after in sorted(specialised - {before, default_rewrite}):
        assert find_regressions(before, after, modes) == {}, after
