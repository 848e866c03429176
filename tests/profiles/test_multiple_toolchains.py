import json
from functools import partial
from importlib import metadata
from pathlib import Path

import pytest
from profile_support import (
    ERROR,
    RIGHT,
    SPLIT,
    TOOLCHAIN,
    WRONG,
    build_measurement,
    build_results,
    compute_rewrite_digest,
    invoke_cli,
    save_profile,
)

import trt_codemod
from trt_codemod.cli import reference
from trt_codemod.codemods import RULES
from trt_codemod.linter import linter
from trt_codemod.profiles.bundled import detect_installed_profile, get_bundled_files
from trt_codemod.profiles.samples import get_sample_path

SAMPLE = get_sample_path(RULES["chunk"])
NO_TORCHSCRIPT = dict.fromkeys(["dynamo", "onnx", "onnx-dynamo"], RIGHT)


def list_findings(**choices):
    return [
        (finding.targets, finding.effect) for finding in trt_codemod.check(SAMPLE, select="chunk", **choices).findings
    ]


def list_reasons(**choices):
    return [finding.fix or finding.reason for finding in trt_codemod.check(SAMPLE, select="chunk", **choices).findings]


def test_with_none_pinned_a_rule_reports_if_any_toolchain_needs_it(bundle):
    bundle("2.9", chunk=build_measurement("chunk", build_results(dynamo=SPLIT)))
    bundle("2.14", chunk=build_measurement("chunk", build_results(dynamo=WRONG, onnx=ERROR)))
    bundle("3.0", chunk=build_measurement("chunk", build_results()))
    assert list(get_bundled_files()) == ["2.9", "2.14", "3.0"]
    assert list_findings() == [(("dynamo", "onnx"), "wrong")]
    assert list_findings(profile="2.9") == [(("dynamo",), "fallback")]
    assert list_findings(profile="3.0") == []
    Path("pyproject.toml").write_text('[tool.trt-codemod]\nprofile = "3.0"\n')
    assert list_findings(config="pyproject.toml") == []
    assert list_findings(config="pyproject.toml", profile="2.9") == [(("dynamo",), "fallback")]


def test_a_toolchain_without_a_route_falls_back_to_another_toolchain(bundle):
    bundle("2.14", chunk=build_measurement("chunk", NO_TORCHSCRIPT, NO_TORCHSCRIPT))
    assert list_findings(profile="2.14") == list_findings(profile="none") == [(("script", "trace"), "wrong")]
    bundle(
        "2.11", chunk=build_measurement("chunk", build_results(script=WRONG, dynamo=WRONG), build_results(trace=ERROR))
    )
    assert list_findings(profile="2.14") == [(("script",), "wrong")]
    assert "worse for trace (right becomes error)" in list_reasons(profile="2.14")[0]


def test_a_fix_must_regress_on_no_toolchain_and_resolve_some(bundle):
    bundle("2.11", chunk=build_measurement("chunk", build_results(dynamo=WRONG)))
    bundle(
        "2.14", chunk=build_measurement("chunk", build_results(dynamo=ERROR), build_results(dynamo=ERROR, onnx=SPLIT))
    )
    assert list_reasons() == [
        "on the 2.14 toolchain the fix is worse for onnx (right becomes fallback); "
        "--target or --profile can exclude that"
    ]
    assert list_reasons(profile="2.11") == list_reasons(target="dynamo") == ["safe"]
    assert list_reasons(profile="2.14", target="dynamo") == [
        "on the 2.14 toolchain the fix does not resolve dynamo (error)"
    ]


def test_the_variant_of_a_fix_passes_on_every_toolchain(bundle):
    rule = RULES["index-add"]
    entry = build_measurement(rule.name, build_results(dynamo=WRONG))
    passing = entry.find_fix_variant(["onnx"])
    failing = tuple(
        variant if variant is passing else variant._replace(after=build_results(dynamo=ERROR))
        for variant in entry.fix_variants
    )
    bundle("2.11", **{rule.name: entry})
    bundle("2.14", **{rule.name: entry._replace(fix_variants=failing)})
    assert (
        compute_rewrite_digest(rule.name, target="dynamo", profile="2.11")
        == entry.find_fix_variant(["dynamo"]).digest
        != passing.digest
    )
    assert compute_rewrite_digest(rule.name, target="dynamo") == passing.digest


def make_fixes_stale(entry):
    return entry._replace(
        fix_variants=tuple(variant._replace(digest="of an older fix") for variant in entry.fix_variants)
    )


def test_a_run_rewrites_no_sample_unless_a_record_would_reject_a_fix(bundle, monkeypatch):
    bundle("2.11", chunk=build_measurement("chunk", build_results(script=WRONG)))
    monkeypatch.setattr(linter, "analyse_sample", lambda *_: pytest.fail("a sample was rewritten"))
    assert list_reasons() == ["safe"]


def test_a_bundled_record_rejects_a_fix_only_while_it_is_current(bundle):
    entry = build_measurement("chunk", build_results(script=WRONG), build_results(dynamo=ERROR))
    bundle("2.11", chunk=entry)
    assert "worse for dynamo" in list_reasons()[0]
    bundle("2.11", chunk=make_fixes_stale(entry))
    assert list_reasons() == ["safe"]


def test_the_profile_in_use_is_named(bundle):
    bundle("2.11")
    bundle("2.14")
    assert "note: Profiles in use: 2.11 and 2.14." in invoke_cli("check", SAMPLE).stderr
    assert (
        f"note: Profile in use: 2.14 ({TOOLCHAIN.format_versions()})."
        in invoke_cli("diff", SAMPLE, "--profile", "2.14").stderr
    )
    assert "Profile in use: 2.14 " in invoke_cli("rules", "--profile", "2.14").stdout
    for choice, names in (("2.11", ["2.11"]), (save_profile({}), ["profile.json"]), ("none", [])):
        assert (
            json.loads(invoke_cli("check", SAMPLE, "--format", "json", "--profile", choice).stdout)["profiles"] == names
        )


def test_a_file_overrides_a_name_and_an_unknown_name_lists_the_known(bundle):
    bundle("2.11", chunk=build_measurement("chunk", build_results(script=WRONG)))
    save_profile({"chunk": build_measurement("chunk", build_results())}, "2.11")
    assert list_findings(profile="2.11") == []
    result = invoke_cli("check", SAMPLE, "--profile", "2.12")
    assert result.exit_code == 2
    assert "no profile of the toolchain 2.12 is bundled; give a file, a bundled profile (2.11)" in result.stderr


def collapse_spaces(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_reference_lists_stale_code_as_unmeasured(bundle, monkeypatch):
    monkeypatch.setattr(reference, "RULES", {name: RULES[name] for name in ("chunk", "tile")})
    stale = make_fixes_stale(build_measurement("chunk", build_results(script=WRONG)))
    bundle("2.11", chunk=stale, tile=build_measurement("tile", build_results(script=ERROR)))
    bundle("2.14", tile=build_measurement("tile", NO_TORCHSCRIPT, NO_TORCHSCRIPT))
    _, older, newer = map(collapse_spaces, reference.render_index().split("### Toolchain "))
    assert "| chunk | wrong -> unmeasured" + " | right -> unmeasured" * 4 + " |" in older
    assert "| tile | error -> right" + " | right" * 4 + " |" in older
    assert "| chunk" + " | unmeasured" * 3 + " |" in newer
    assert all("Rules with unmeasured code: [chunk](rules/chunk.md)." in lines for lines in (older, newer))


def test_explain_lists_stale_code_as_unmeasured(bundle):
    tile = build_measurement("tile", build_results(script=ERROR))
    bundle("2.11", chunk=make_fixes_stale(build_measurement("chunk", build_results(script=WRONG))), tile=tile)
    bundle("2.14", tile=build_measurement("tile", NO_TORCHSCRIPT, NO_TORCHSCRIPT))
    rows = collapse_spaces(page := invoke_cli("explain", "tile").stdout)
    assert "| route | 2.11 before | 2.11 after | 2.14 before | 2.14 after |" in rows
    assert "| script | error | right | unmeasured | - |" in rows
    assert "Unmeasured on" not in page
    assert "| script | wrong | unmeasured |" in collapse_spaces(page := invoke_cli("explain", "chunk").stdout)
    assert "Unmeasured on 2.11, as no record matches the present code: the fix " in page
    assert "Unmeasured on 2.14, as no record matches the present code: the sample " in page
    assert "This example is unmeasured" in invoke_cli("explain", "fold").stdout


def test_explain_lists_a_stale_variant_that_the_example_does_not_show(bundle):
    entry = build_measurement("index-add", build_results(dynamo=WRONG))
    stale_variant = entry.find_fix_variant(["onnx"])
    bundle(
        "2.11",
        **{
            "index-add": entry._replace(
                fix_variants=tuple(variant for variant in entry.fix_variants if variant is not stale_variant)
            )
        },
    )
    page = invoke_cli("explain", "index-add").stdout
    assert "| dynamo | wrong | right |" in collapse_spaces(page)
    assert "present code: the fix for onnx (on " in page


@pytest.mark.parametrize(
    ("installed", "name"),
    [
        ({"torch_tensorrt_rtx": "2.14.1+cu130", "tensorrt_rtx": "1.6.0"}, "2.14"),
        ({"tensorrt_rtx": "1.4.0.76"}, "2.11"),
        ({"torch_tensorrt_rtx": "2.11.0", "tensorrt_rtx": "1.6.1"}, None),
        ({"torch_tensorrt": "2.11.0", "tensorrt": "10.15.1"}, "tensorrt-10"),
        ({"torch_tensorrt": "2.5.0", "tensorrt_cu12": "10.3.0"}, "tensorrt-10"),
        ({"torch_tensorrt": "2.15.0", "tensorrt_cu13_bindings": "11.4.0", "tensorrt_rtx": "1.6.1"}, "tensorrt-11"),
        ({"tensorrt": "11.1.0"}, "tensorrt-11"),
        ({"torch_tensorrt_rtx": "2.14.0", "tensorrt_rtx_cu13": "1.6.1", "tensorrt": "11.1.0"}, "2.14"),
        ({"torch_tensorrt": "2.14.0", "tensorrt_rtx": "1.6.1"}, None),
        ({"tensorrt": "12.0.0"}, None),
        ({}, None),
    ],
)
def test_the_installed_versions_select_a_profile(monkeypatch, tmp_path, installed, name):
    for package, version in installed.items():
        (directory := tmp_path / f"{package}-{version}.dist-info").mkdir()
        (directory / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
    monkeypatch.setattr(metadata, "distributions", partial(metadata.distributions, path=[str(tmp_path)]))
    assert detect_installed_profile() == name
