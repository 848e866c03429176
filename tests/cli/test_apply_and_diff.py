import codecs
import re
from pathlib import Path

import pytest
from cli_support import CLEAN, MODEL, WITH_UNFIXABLE, invoke_cli, run_git, write_file
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import trt_codemod

BASELINE = (MODEL + "# end\n").encode()
STYLES = {
    "plain": lambda data: data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "latin-1": lambda data: b"# coding: latin-1\n" + data.replace(b"# end", b"# caf\xe9"),
    "cp932": lambda data: b"# coding: cp932\n" + data.replace(b"# end", b"# \x87\x90\x81\xe0"),
    "tabs": lambda data: data.replace(b"    ", b"\t"),
    "form feed": lambda data: data.replace(b"# end", b"\f\n# end"),
    "no final newline": lambda data: data.removesuffix(b"\n# end\n"),
}


def apply_fixes(data=BASELINE):
    result = invoke_cli("apply", "-", input=data)
    assert result.exit_code == 0
    assert result.stdout_bytes != data
    return result.stdout_bytes


@pytest.mark.parametrize("style", STYLES)
def test_apply_preserves_the_file_style_and_git_accepts_the_diff(style):
    original, expected = STYLES[style](BASELINE), STYLES[style](apply_fixes())
    path = write_file("m.py", original)
    patch = invoke_cli("diff")
    assert (patch.exit_code, path.read_bytes()) == (1, original)
    run_git("apply", input=patch.stdout_bytes)
    assert path.read_bytes() == expected
    write_file("m.py", original)
    assert invoke_cli("apply").exit_code == 0
    assert path.read_bytes() == expected


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_unedited_lines_are_byte_identical_with_mixed_line_endings(data):
    tails = st.sampled_from([b"\n", b"\r\n", b"\r", b" \t\n", b"  # \xc3\xa9\r\n", b"\n\f\n"])
    lines = [(line or b"#") + data.draw(tails) for line in BASELINE.splitlines()]
    result = iter(apply_fixes(b"".join(lines)).splitlines(keepends=True))
    untouched = [line for number, line in enumerate(lines, 1) if number not in (10, 12)]
    assert all(line in result for line in b"".join(untouched).splitlines(keepends=True))


def test_apply_lists_changes_and_remaining_findings_at_their_new_lines():
    path = write_file("m.py", WITH_UNFIXABLE)
    result = invoke_cli("apply")
    assert result.exit_code == 0
    lines = path.read_text().splitlines()
    listed = re.findall(r"^m\.py:(\d+): (\w+) ([\w-]+): ", result.stdout, re.MULTILINE)
    assert [entry[1:] for entry in listed] == [
        ("fixed", "int-remainder"),
        ("fixed", "slice-write"),
        ("left", "slice-write"),
    ]
    assert "x.size(1)" in lines[int(listed[0][0]) - 1]
    assert lines[int(listed[2][0]) - 1].strip() == "x[:, :2] = 0"
    assert "Fixed 2 findings in 1 file; 1 left" in result.stdout


def test_a_second_run_is_a_no_op():
    path = write_file("m.py", WITH_UNFIXABLE)
    invoke_cli("apply")
    before = path.stat()
    assert "Fixed 0 findings; 1 left" in invoke_cli("apply").stdout
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    patch = invoke_cli("diff")
    assert (patch.exit_code, patch.stdout) == (0, "")


def test_a_read_only_file_is_not_reported_as_fixed():
    write_file("a.py").chmod(0o444)
    write_file("b.py")
    result = invoke_cli("apply")
    assert (result.exit_code, result.stderr) == (2, "error: a.py: not written: the file is read-only\n")
    assert "Fixed 2 findings in 1 file; 2 left" in result.stdout
    assert Path("a.py").read_text() == MODEL


@pytest.mark.parametrize(
    ("content", "code"), [(CLEAN.encode(), 0), (b"def f(:\r\n", 2), (b"#" * 10_000_100, 2)], ids=range(3)
)
def test_standard_input_that_is_not_rewritten_is_output_unchanged(content, code):
    result = invoke_cli("apply", "-", input=content)
    assert (result.exit_code, result.stdout_bytes == content) == (code, True)


@pytest.mark.parametrize("name", ["my model.py", "modèle.py", 'a"b\\c\td.py', "deep/er/m.py", "-m.py"])
@pytest.mark.parametrize("absolute", [False, True])
def test_git_accepts_any_name_from_a_subdirectory(name, absolute, monkeypatch):
    run_git("init")
    path = write_file(f"sub/{name}", BASELINE).absolute()
    monkeypatch.chdir("sub")
    run_git("apply", input=invoke_cli("diff", "--", path if absolute else name).stdout_bytes)
    assert path.read_bytes() == apply_fixes()


def test_a_patch_for_external_files_applies_at_their_repository_root(tmp_path, monkeypatch):
    run_git("init", "project")
    path = write_file("project/pkg/m.py", BASELINE).absolute()
    write_file("other/notes.txt")
    monkeypatch.chdir("other")
    patch = invoke_cli("diff", "../project/pkg")
    assert f"The patch applies in {tmp_path / 'project'}\n" in patch.stderr
    run_git("apply", input=patch.stdout_bytes, cwd=tmp_path / "project")
    assert path.read_bytes() == apply_fixes()


def test_a_patch_uses_the_path_of_the_symlink_target():
    path = write_file("m.py", BASELINE)
    Path("link.py").symlink_to(path)
    run_git("apply", input=invoke_cli("diff", "link.py", "m.py").stdout_bytes)
    assert path.read_bytes() == apply_fixes()


@pytest.mark.parametrize("verdict", [0, 1, 3])
def test_apply_writes_only_what_was_verified(verdict, monkeypatch):
    path = write_file("m.py")
    calls = []

    def verify_rewrites(recipe, rewritten, options, **stages):
        calls.append((recipe, dict(rewritten), options.targets, stages, path.read_text()))
        return verdict

    monkeypatch.setattr("trt_codemod.cli.verify.verify_rewrites", verify_rewrites)
    result = invoke_cli("apply", "m.py", "--verify", "m.py", "--target", "script", "--precision", "fp16")
    text = trt_codemod.rewrite(MODEL, target="script")
    assert calls == [(path, {path: text}, ("script",), {"cpu": False, "precision": "fp16"}, MODEL)]
    assert (result.exit_code, path.read_text()) == (verdict, MODEL if verdict else text)
