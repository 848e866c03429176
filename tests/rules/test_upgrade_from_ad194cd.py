"""Files and a patch that release ad194cd really wrote, each beside its original.

To test every sample and selection of targets, set RELEASE_FIXTURE to the output of `write_release_fixture.py --all`.
That script imports the current layout, so a release with an older one needs the script from its own revision.
"""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from execution_modes import find_regressions
from harness import assert_same, record_behaviour, rewrite_source

import trt_codemod
from trt_codemod.analysis.index.summary_builder import summarise_module
from trt_codemod.codemods.emit.registry import TARGET_SELECTIONS, find_helper_result
from trt_codemod.linter.saved_patch import SavedPatch
from trt_codemod.rewriter.helpers.inline_definitions import find_inline_helpers

FIXTURE = json.loads(
    Path(os.environ.get("RELEASE_FIXTURE", Path(__file__).with_name("written_by_ad194cd.json"))).read_text()
)
GROUPS = {
    group: {name: "\n\n\n".join(FIXTURE["blocks"][index] for index in indices) for name, indices in files.items()}
    for group, files in FIXTURE["groups"].items()
}
CASES = {name: tuple(name.rpartition(" for ")[2].split(",")) for name in GROUPS if " for " in name}
EXECUTION_MODES = {"script": "script", "trace": "trace", "dynamo": "dynamic export", "onnx": "onnx at other sizes"}


def find_copies(text):
    return find_inline_helpers(summarise_module(Path("model.py"), text, find_helper_result))


def assert_helpers_are_current(text, targets):
    copies = find_copies(text)
    assert copies
    assert [name for name, copy in copies.items() if not copy.supports_targets(targets) or name.endswith("_")] == []


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture
def empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_fixture_covers_every_selection_of_targets():
    assert set(CASES.values()) == set(TARGET_SELECTIONS)


@pytest.mark.parametrize("name", CASES)
def test_apply_upgrades_inline_helpers_and_preserves_the_original_behaviour(name):
    original, written, targets = GROUPS[name]["original"], GROUPS[name]["written"], CASES[name]
    upgraded = rewrite_source(written, targets=targets)
    assert_helpers_are_current(upgraded, targets)
    assert rewrite_source(upgraded, targets=targets) == upgraded
    assert_same(record_behaviour(upgraded), record_behaviour(original), 1e-5)
    if "RELEASE_FIXTURE" not in os.environ:
        assert find_regressions(original, upgraded, ["eager", EXECUTION_MODES[targets[-1]]]) == {}


@pytest.mark.parametrize("path", [".", "nets"])
def test_apply_upgrades_the_helper_module_even_outside_its_paths(empty_project, monkeypatch, path):
    write_files(GROUPS["project written"])
    report = trt_codemod.apply(path)
    assert (report.errors, {finding.path for finding in report.fixed}) == ([], {"util/_trt_helpers.py"})
    assert_helpers_are_current(Path("util/_trt_helpers.py").read_text(), TARGET_SELECTIONS[0])
    assert trt_codemod.check(".").findings == []
    monkeypatch.syspath_prepend(".")
    try:
        for name, original in GROUPS["project original"].items():
            if "class Model" in original:
                assert find_regressions(original, Path(name).read_text(), ["eager", "trace"]) == {}
    finally:
        for name in ("util", "util.misc", "util._trt_helpers"):
            sys.modules.pop(name, None)


def test_a_baseline_does_not_suppress_an_upgrade(empty_project):
    write_files(GROUPS["project written"])
    report = trt_codemod.add_suppressions(".")
    assert (report.rewritten, {finding.rule for finding in report.left}) == ({}, {"outdated-helper"})


@pytest.fixture
def saved_patch(empty_project):
    files = GROUPS["saved patch"]
    write_files({"site-packages/checks.py": files["library"], "recipe.py": files["recipe"], "a.patch": files["patch"]})
    return files["patch"]


def test_a_saved_patch_loads_with_the_current_helpers(saved_patch):
    assert "_is_exporting_flag" in saved_patch
    script = """
import inspect, sys, pytest, torch, trt_codemod
sys.path.append("site-packages")
with trt_codemod.patched("checks", patch="a.patch"):
    import checks, recipe
(x,) = recipe.inputs()
assert torch.equal(torch.export.export(recipe.Model(), (x,)).module()(x), x.softmax(-1) + 1)
for model in (recipe.Model(), torch.compile(recipe.Model(), backend="eager")):
    with pytest.raises(ValueError, match="x has NaN"):
        model(x * torch.nan)
print(inspect.getsource(checks))
"""
    text = subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.PIPE, text=True).stdout
    assert_helpers_are_current(text, ("dynamo",))


def test_a_saved_patch_with_missing_helper_calls_raises(saved_patch):
    call = next(line for line in saved_patch.splitlines() if line.startswith("+") and "isnan" in line)
    Path("a.patch").write_text(saved_patch.replace(call, "+    if False:"))
    with pytest.raises(trt_codemod.CodemodError, match="truncated: it adds the helper `_is_exported`"):
        SavedPatch(Path("a.patch")).build_change("checks", Path("site-packages/checks.py"))


def test_verify_compiles_the_model_with_the_saved_patch(saved_patch):
    if importlib.util.find_spec("torch_tensorrt") is None:
        pytest.skip("needs Torch-TensorRT")
    Path("recipe.py").write_text(f"import sys\nsys.path.append('site-packages')\n{GROUPS['saved patch']['recipe']}")
    report = trt_codemod.verify("recipe.py", patch="a.patch", target="dynamo", cpu=True, jobs=1, narrow=False)
    (route,) = report.routes
    assert (report.exit_code, report.edits, route.before.outcome.failed) == (0, 1, True)
