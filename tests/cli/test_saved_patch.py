import codecs
import importlib
import random
import sys
from pathlib import Path

import pytest
from cli_support import MODEL, invoke_cli, write_file

from trt_codemod import CodemodError, patched
from trt_codemod.api import import_patching
from trt_codemod.files.patch_parser import add_patch_header
from trt_codemod.files.unified_diff import build_file_patch
from trt_codemod.linter.saved_patch import SavedPatch

MODELING = b'FIRST = "old"\n' + b"".join(b"x%d = 0\n\n" % n for n in range(6)) + b'LAST = "old"\n'
REPAIRED = MODELING.replace(b"old", b"new")
PATCH = build_file_patch("library/modeling.py", MODELING, REPAIRED)
MODELING_PATH = Path("site-packages/library/modeling.py")


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    write_file("site-packages/library/__init__.py", "")
    write_file("site-packages/other/__init__.py", "")
    write_file(MODELING_PATH, MODELING)
    write_file("a.patch", PATCH)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ("library", "other")]:
        del sys.modules[name]
    while import_patching._ACTIVE_PATCHES:
        import_patching._ACTIVE_PATCHES.popitem()[1].import_hook.close()


def import_values(name="library.modeling"):
    module = importlib.import_module(name)
    return module.FIRST, module.LAST


def apply_patch(patch):
    return SavedPatch(write_file("a.patch", patch)).build_change("library.modeling", MODELING_PATH).after


def test_a_module_that_is_imported_after_the_block_is_patched():
    with patched("library", patch="a.patch") as report:
        importlib.import_module("library")
    assert import_values() == ("new", "new")
    assert list(report.rewritten) == [MODELING_PATH.resolve()]
    assert MODELING_PATH.read_bytes() == MODELING
    with patched("library", patch="a.patch"):  # The same function may run twice.
        assert import_values() == ("new", "new")


@pytest.mark.parametrize(
    "encode",
    [
        lambda patch: patch.replace(b"\n", b"\r\n"),
        lambda patch: codecs.BOM_UTF8 + patch,
        lambda patch: codecs.BOM_UTF8 + add_patch_header(patch).replace(b"\n", b"\r\n"),
        lambda patch: patch.decode().encode("utf-16"),
        lambda patch: patch.replace(b"\n \n", b"\n\n") + b"\n",
        lambda patch: b"A commit message.\n\ndiff --git a/library/modeling.py b/library/modeling.py\n" + patch,
    ],
    ids=["crlf", "bom", "header", "utf-16", "stripped spaces", "preamble"],
)
def test_the_encoding_of_the_patch_does_not_change_the_result(encode):
    assert apply_patch(encode(PATCH)) == REPAIRED


def test_crlf_line_endings_of_a_module_are_preserved():
    write_file(MODELING_PATH, MODELING.replace(b"\n", b"\r\n"))
    assert apply_patch(PATCH) == REPAIRED.replace(b"\n", b"\r\n")


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (PATCH.replace(b"modeling.py", b"layers.py"), "edits library/layers.py, which the installed library lacks"),
        (PATCH + PATCH.replace(b"/modeling", b"/sub/modeling"), "which the installed library lacks"),
        (PATCH.replace(b"library/", b"other/"), "edits other.modeling, which is outside library"),
        (PATCH + PATCH.replace(b"library/", b"absent/"), "edits absent.modeling, which is outside library"),
        (PATCH.replace(b'-LAST = "old"', b'-LAST = "older"'), "does not fit .*modeling.py at line 11"),
        (PATCH + PATCH, "does not fit"),
        (PATCH.replace(b'+LAST = "new"\n', b""), "truncated in the hunk that starts at line 9"),
        (PATCH[:-4], "truncated in line 14"),
        (PATCH + b"+x = 1\n", "line 15 belongs to no hunk"),
        (PATCH.replace(b" x0", b"x0"), "line 6 does not match the hunk header"),
        (PATCH.replace(b'"new"', b"("), "leaves a syntax error"),
        (build_file_patch("library/new.py", None, b"x = 1\n"), "can only edit an existing .py file"),
        (b"", "not a patch"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_patch_that_does_not_apply_completely_raises_on_entry(patch, message):
    write_file("a.patch", patch)
    with pytest.raises(CodemodError, match=rf"^a\.patch.*{message}"), patched("library", patch="a.patch"):
        pytest.fail("the block ran")
    assert import_values() == ("old", "old")


def test_a_module_that_a_package_shadows_raises():
    write_file("site-packages/library/modeling/__init__.py", MODELING)
    with pytest.raises(CodemodError, match=r"imports library\.modeling from"), patched("library", patch="a.patch"):
        pass


def test_a_module_in_a_namespace_package_is_patched():
    write_file("site-packages/library/models/modeling.py", MODELING)
    write_file("a.patch", PATCH.replace(b"library/", b"library/models/"))
    with patched("library", patch="a.patch"):
        assert import_values("library.models.modeling") == ("new", "new")


def test_a_module_that_an_earlier_block_imported_without_the_patch_raises():
    with patched("library"):
        import_values()
    with pytest.raises(CodemodError, match="already imported without"), patched("library", patch="a.patch"):
        pass


def test_another_block_does_not_override_an_active_patch():
    write_file(MODELING_PATH, MODELING + MODEL.replace("from __future__ import annotations", "").encode())
    write_file("a.patch", PATCH[: PATCH.rindex(b"@@ -")])
    write_file("b.patch", Path("a.patch").read_bytes().replace(b"new", b"other"))
    with patched("library", patch="a.patch"):
        pass
    with pytest.raises(CodemodError, match=r"a\.patch is already active"), patched("library", patch="b.patch"):
        pass
    pytest.importorskip("torch")
    with patched("library"):
        assert import_values() == ("new", "old")


@pytest.mark.parametrize("seed", range(5))
def test_a_generated_patch_applies_and_every_prefix_of_it_raises(seed):
    generator = random.Random(seed)
    old_lines = [generator.choice([b"\n", b"a = %d\n" % n, b"# -- %d\n" % n]) for n in range(60)]
    new_lines = [generator.choices([line, b"", line + b"b = 1\n", b"c = 2\n"], [30, 1, 1, 1])[0] for line in old_lines]
    before, after = b"".join(old_lines), b"".join(new_lines) + b"d = 3\n"
    write_file(MODELING_PATH, before)
    patch = add_patch_header(build_file_patch("library/modeling.py", before, after))
    assert apply_patch(patch) == after
    for length in range(len(patch)):
        with pytest.raises(CodemodError):
            apply_patch(patch[:length])


def test_verify_rejects_an_invalid_patch_before_it_runs_the_recipe():
    write_file("recipe.py", "raise SystemExit")
    write_file("a.patch", PATCH[:-4])
    result = invoke_cli("verify", "recipe.py", "--patch", "a.patch")
    assert (result.exit_code, "a.patch: the patch is truncated" in result.stderr) == (2, True)
    assert "omit --observe" in invoke_cli("verify", "recipe.py", "--patch", "a.patch", "--observe").stderr
