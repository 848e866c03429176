from dataclasses import replace

import pytest
from profile_support import WRONG, build_measurement, build_results, save_profile

from trt_codemod.codemods import RULES
from trt_codemod.config.loader import Configuration
from trt_codemod.linter.rule_selection import Policy


def is_selected(name, **choices):
    return name in [
        rule.name for rule in Policy(Configuration(**choices).resolve_default_settings().options).select_rules()
    ]


@pytest.mark.parametrize("name", ["batch-norm", "batch-norm-layer"])
@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({}, False),
        ({"profile": "2.11"}, False),
        ({"profile": "none"}, False),
        ({"target": "dynamo,onnx"}, False),
        ({"target": "trace"}, True),
        ({"target": "script,trace,dynamo,onnx"}, True),
        ({"target": "script", "select": "chunk"}, False),
        ({"target": "script", "ignore": "batch-norm,batch-norm-layer"}, False),
        ({"extend_select": "batch-norm,batch-norm-layer"}, True),
        ({"select": "ALL"}, True),
    ],
)
def test_the_batch_norm_rules_are_opt_in(name, choices, expected):
    assert is_selected(name, **choices) == expected


def test_a_user_profile_enables_a_rule_whose_failure_it_records():
    def is_selected_by_profile(entry, **choices):
        return is_selected("batch-norm", profile=save_profile({"batch-norm": entry}), **choices)

    failing = build_measurement("batch-norm", build_results(trace=WRONG))
    assert is_selected_by_profile(failing)
    assert not is_selected_by_profile(failing, target="dynamo")
    assert not is_selected_by_profile(build_measurement("batch-norm", build_results()))
    assert not is_selected_by_profile(build_measurement("batch-norm", {}))
    assert not is_selected_by_profile(failing._replace(digest="of an older sample"))


@pytest.mark.parametrize(
    ("when", "choices", "expected"),
    [
        ("dynamic", {}, False),
        ("dynamic", {"dynamic": True}, True),
        ("dynamic", {"precision": "fp16"}, False),
        ("half", {"dynamic": True}, False),
        ("half", {"precision": "fp32"}, False),
        ("half", {"precision": "bf16"}, False),
        ("half", {"precision": "fp16"}, True),
        ("half", {"precision": "mixed"}, True),
        ("half", {"select": "ALL"}, False),
        ("half", {"select": "ALL", "precision": "fp16"}, True),
        ("half", {"select": "ALL", "extend_select": "chunk"}, True),
        ("half", {"select": "chunk"}, True),
        ("half", {"select": "tile", "precision": "fp16"}, False),
    ],
)
def test_a_rule_for_one_deployment_runs_only_then_or_by_name(monkeypatch, when, choices, expected):
    monkeypatch.setitem(RULES, "chunk", replace(RULES["chunk"], when=when))
    assert is_selected("chunk", **choices) == expected
