from pathlib import Path

import pytest
from profile_support import (
    ERROR,
    RIGHT,
    SPLIT,
    WRONG,
    build_measurement,
    build_results,
    compute_rewrite_digest,
    invoke_cli,
    save_profile,
)

import trt_codemod
from trt_codemod.codemods import RULES
from trt_codemod.profiles.model import RouteResult
from trt_codemod.profiles.samples import get_sample_path
from trt_codemod.profiles.serialization import read_profile


def list_findings(name, entry, path=None, **choices):
    profile = save_profile({name: entry})
    return trt_codemod.check(path or get_sample_path(RULES[name]), select=name, profile=profile, **choices).findings


def test_a_rule_reports_only_where_its_sample_failed():
    (finding,) = list_findings("chunk", build_measurement("chunk", build_results(trace=WRONG)))
    assert (finding.targets, finding.fix) == (("trace",), "safe")
    assert list_findings("chunk", build_measurement("chunk", build_results(trace=WRONG)), target="script") == []
    assert list_findings("chunk", build_measurement("chunk", build_results())) == []


def test_a_target_that_the_rule_does_not_declare_can_fail():
    (finding,) = list_findings("chunk", build_measurement("chunk", build_results(onnx_dynamo=ERROR)), target="onnx")
    assert (finding.targets, finding.effect, finding.fix) == (("onnx",), "error", "safe")


def test_an_undeclared_fallback_counts_only_if_the_fix_resolves_it():
    assert (
        list_findings("chunk", build_measurement("chunk", build_results(dynamo=SPLIT), build_results(dynamo=SPLIT)))
        == []
    )
    assert list_findings("chunk", build_measurement("chunk", build_results(dynamo=SPLIT)))[0].effect == "fallback"


def test_casts_of_int64_inputs_are_no_failure():
    casts = build_results(script=RouteResult("right", 1, ("aten::to",)))
    assert list_findings("chunk", build_measurement("chunk", casts)) == []
    assert list_findings("chunk", build_measurement("chunk", build_results(trace=WRONG), casts))[0].fix == "safe"


@pytest.mark.parametrize(("before", "after"), [(RIGHT, SPLIT), (SPLIT, ERROR), (ERROR, WRONG)])
def test_a_fix_must_not_regress_on_any_selected_target(before, after):
    entry = build_measurement("chunk", build_results(script=WRONG, dynamo=before), build_results(dynamo=after))
    (finding,) = list_findings("chunk", entry)
    assert finding.fix is None
    assert f"worse for dynamo ({before.label} becomes {after.label})" in finding.reason
    assert finding.advice
    assert list_findings("chunk", entry, target="script")[0].fix == "safe"


def test_a_fix_must_resolve_a_selected_target():
    entry = build_measurement("chunk", build_results(script=WRONG, trace=WRONG), build_results(script=ERROR))
    assert list_findings("chunk", entry)[0].fix == "safe"
    (finding,) = list_findings("chunk", entry, target="script")
    assert finding.fix is None
    assert "does not resolve script (error)" in finding.reason


def test_another_variant_replaces_one_that_fails():
    rule = RULES["index-add"]
    entry = build_measurement(rule.name, build_results(dynamo=WRONG))
    default, masked = entry.find_fix_variant(["dynamo"]), entry.find_fix_variant(["onnx"])
    variants = [
        variant if variant is masked else variant._replace(after=build_results(dynamo=ERROR))
        for variant in entry.fix_variants
    ]
    assert default.digest != masked.digest
    assert (
        compute_rewrite_digest(rule.name, target="dynamo", profile=save_profile({rule.name: entry})) == default.digest
    )
    profile = save_profile({rule.name: entry._replace(fix_variants=tuple(variants))})
    assert compute_rewrite_digest(rule.name, target="dynamo", profile=profile) == masked.digest


def test_unmeasured_results_default_to_the_declaration():
    declared = trt_codemod.check(get_sample_path(RULES["chunk"]), profile="none").findings
    assert declared
    assert trt_codemod.check(get_sample_path(RULES["chunk"]), profile=save_profile({})).findings == declared
    assert list_findings("chunk", build_measurement("chunk", {"dynamo": RIGHT})) == declared
    assert (
        list_findings("chunk", build_measurement("chunk", build_results())._replace(digest="of an older sample"))
        == declared
    )
    failing = build_measurement("chunk", build_results(script=WRONG, trace=WRONG), build_results(dynamo=WRONG))
    older = tuple(variant._replace(digest="of an older fix") for variant in failing.fix_variants)
    assert list_findings("chunk", failing._replace(fix_variants=older)) == declared


def test_an_opt_in_rule_remains_disabled_by_default_and_selectable():
    sample, entry = get_sample_path(RULES["constant-pad"]), build_measurement("constant-pad", build_results())
    assert trt_codemod.check(sample, profile=save_profile({"constant-pad": entry})).findings == []
    assert (
        list_findings("constant-pad", entry)
        == trt_codemod.check(sample, select="constant-pad", profile="none").findings
    )
    assert list_findings("constant-pad", entry)[0].fix == "safe"


def test_a_violation_that_declares_fewer_targets_is_limited_to_them():
    entry = build_measurement("slice-write", build_results(script=ERROR, dynamo=ERROR, onnx=ERROR))
    effects = [(finding.targets, finding.effect) for finding in list_findings("slice-write", entry)]
    assert effects == [(("script",), "wrong"), (("script",), "wrong"), (("script", "dynamo", "onnx"), "wrong")]


def test_the_profile_path_is_relative_to_the_configuration_directory():
    Path("project").mkdir()
    save_profile({"chunk": build_measurement("chunk", build_results())}, "project/stack.json")
    Path("project/pyproject.toml").write_text('[tool.trt-codemod]\nprofile = "stack.json"\n')
    Path("project/model.py").write_text(get_sample_path(RULES["chunk"]).read_text())
    assert invoke_cli("check", "project").exit_code == 0
    assert invoke_cli("check", "project", "--select", "chunk").exit_code == 0
    assert invoke_cli("check", "project", "--profile", "none").exit_code == 1


def test_a_note_counts_the_rules_that_the_users_profile_still_covers():
    entry = build_measurement("chunk", build_results())
    profile = save_profile({"chunk": entry, "tile": entry, "a-rule-that-is-gone": entry})
    assert (
        f"for 1 of {len(RULES)} rules"
        in invoke_cli("check", get_sample_path(RULES["chunk"]), "--profile", profile).stderr
    )


def test_a_profile_of_release_0_1_is_interpreted_as_before():
    released = Path(__file__).with_name("released_profile.json")
    assert list(read_profile(released).rules) == ["chunk", "tile"]
    assert trt_codemod.check(get_sample_path(RULES["chunk"]), select="chunk", profile=released).findings == []
    (finding,) = trt_codemod.check(get_sample_path(RULES["tile"]), select="tile", profile=released).findings
    assert (finding.targets, finding.effect) == (("dynamo",), "wrong")


@pytest.mark.parametrize("release", ["240eff3", "ad194cd"])
def test_a_profile_that_an_earlier_release_measured_is_current_for_unchanged_samples(release):
    profile = Path(__file__).with_name(f"profile_{release}.json")
    assert (
        f"for 3 of {len(RULES)} rules"
        in invoke_cli("check", get_sample_path(RULES["chunk"]), "--profile", profile).stderr
    )
    sample = get_sample_path(RULES["batch-norm"])  # Its rule runs only if the user's own profile shows the fault.
    assert trt_codemod.check(sample).findings == []
    assert {finding.rule for finding in trt_codemod.check(sample, profile=profile).findings} == {"batch-norm"}
