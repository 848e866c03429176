"""Files that release 0.1.0 really wrote, each beside its original. Together they hold every helper of its own tests."""

import json
import re
from pathlib import Path

import pytest
from execution_modes import EXECUTION_MODES, FAST_MODES, find_regressions
from harness import assert_same, collect_findings, record_behaviour, rewrite_source

from trt_codemod.codemods.emit import registry
from trt_codemod.codemods.migrations import released_helpers

RELEASED_FILES = json.loads((Path(__file__).parent / "written_by_0.1.0.json").read_text())
NOT_FIXED_BY_UPGRADE = {
    "way bn_bf16": "the model holds the hook, so its pickle names it",
    "way module_index_depth": "the loop was rewritten in place",
    "way star_import_torch": "the file redefines builtins that every text of the helper needs",
    "way volume_bf16": "the fix is now unsafe, as it computes coordinates in float32",
}
UPGRADE_OPTIONS = {"select": frozenset({"outdated-helper"})}


def find_outdated_helpers(text):
    return [finding for finding in collect_findings(text, **UPGRADE_OPTIONS) if finding.rule == "outdated-helper"]


def test_every_released_helper_has_a_current_version():
    assert [name for name in released_helpers.list_names() if registry.find_helper(name) is None] == []


@pytest.mark.parametrize("name", RELEASED_FILES)
def test_apply_upgrades_the_released_helpers(name):
    original, written = RELEASED_FILES[name]
    assert all(finding.fix == "safe" for finding in find_outdated_helpers(written))
    upgraded = rewrite_source(written, **UPGRADE_OPTIONS)
    assert (upgraded != written) == bool(find_outdated_helpers(written))
    assert find_outdated_helpers(upgraded) == []
    if name in NOT_FIXED_BY_UPGRADE:
        assert_same(
            record_behaviour(upgraded), record_behaviour(original if name == "way star_import_torch" else written)
        )
    elif name.startswith("way "):
        assert find_regressions(original, upgraded, EXECUTION_MODES) == {}
    else:
        assert_same(record_behaviour(upgraded), record_behaviour(written), 1e-6)
        assert find_regressions(written, upgraded, FAST_MODES) == {}


def test_the_released_helper_has_a_regression_in_fx():
    original, written = RELEASED_FILES["way fx_inplace_slice"]
    assert "fx" in find_regressions(original, written, ["fx"])


def test_unused_helpers_are_removed():
    written = next(
        text for _, text in RELEASED_FILES.values() if "def _recording" in text and "def _narrow" not in text
    )
    assert "_recording" not in rewrite_source(written, **UPGRADE_OPTIONS)


def test_an_edited_helper_is_reported_and_unchanged():
    _, written = RELEASED_FILES["way slow_loop"]
    edited = written.replace(
        "    stop = t.size(dim) if index == -1", "    print(dim)\n    stop = t.size(dim) if index == -1"
    )
    (finding,) = [finding for finding in find_outdated_helpers(edited) if finding.fix is None]
    assert "`_set_index` has been edited" in finding.message
    definition = re.search(r"(?s)def _set_index.*?\n\n\n", edited)[0]
    assert definition in rewrite_source(edited, **UPGRADE_OPTIONS)


def test_the_hook_that_a_pickle_references_remains_defined():
    written = next(text for _, text in RELEASED_FILES.values() if "def _batch_norm_as_product" in text)
    assert "def _batch_norm_as_product(" in rewrite_source(written)
