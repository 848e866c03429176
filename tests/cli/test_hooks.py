"""The hooks under real git and pre-commit, and the baseline that lets a repository adopt them."""

import codecs
import os
import re
import sys
from pathlib import Path

import pytest
import yaml
from cli_support import MODEL, ROOT, WITH_UNFIXABLE, invoke_cli, run_command, run_git, write_file

import trt_codemod
from trt_codemod.linter.baseline import suppress_findings
from trt_codemod.scaffold.pre_commit import format_entry

HELPER_MODULE = "shop/_trt_helpers.py"


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / ".git" / "pre-commit-cache"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    write_file("shop/__init__.py", "")
    write_file("shop/model.py")
    run_git("init")
    assert invoke_cli("init", "--target", "script").exit_code == 0
    run_git("add", ".")
    run_git("commit", "-m", "Start")


def install_hook(*options):
    pytest.importorskip("pre_commit")
    assert invoke_cli("init", *options).exit_code == 0
    run_git("add", ".pre-commit-config.yaml")
    assert run_command(sys.executable, "-m", "pre_commit", "install").returncode == 0
    write_file("shop/model.py", MODEL + "# a comment\n")


def commit_all_files():
    return run_command(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-am", "Edit", text=True
    )


def run_hook(command, *paths):
    return invoke_cli(command, "--force-exclude", "--require-tracked-helpers", *paths)


def test_the_default_hook_changes_no_file_and_passes_after_a_baseline(repository):
    install_hook("--pre-commit")
    result = commit_all_files()
    assert (result.returncode, Path("shop/model.py").read_text()) == (1, MODEL + "# a comment\n")
    assert "shop/model.py:10:13: int-remainder" in result.stderr
    assert invoke_cli("check", "--add-suppressions").exit_code == 0
    assert commit_all_files().returncode == 0


def test_the_apply_hook_fails_until_the_helper_module_is_added(repository):
    install_hook("--hook", "apply")
    assert commit_all_files().returncode == 1
    result = commit_all_files()
    assert (result.returncode, f"run `git add {HELPER_MODULE}`" in result.stderr) == (1, True)
    run_git("add", HELPER_MODULE)
    assert commit_all_files().returncode == 0


def test_the_published_hooks_have_the_entries_of_the_local_ones():
    published = {hook["id"]: hook["entry"] for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())}
    local_hooks = [yaml.safe_load(format_entry(command))[0]["hooks"][0] for command in ("check", "apply")]
    assert published == {hook["id"]: hook["entry"] for hook in local_hooks}


@pytest.mark.parametrize("command", ["check", "apply"])
def test_a_hook_fails_while_any_tracked_file_imports_an_untracked_helper_module(repository, monkeypatch, command):
    assert invoke_cli("apply").exit_code == 0
    assert invoke_cli(command).exit_code == 0
    result = run_hook(command, "shop/__init__.py")
    assert result.exit_code == 2
    assert f"not tracked by git, but shop/model.py imports it; run `git add {HELPER_MODULE}`" in result.stderr
    monkeypatch.setenv("PRE_COMMIT", "1")  # An entry that an earlier release wrote lacks the option.
    assert invoke_cli(command, "--force-exclude", "shop/model.py").exit_code == 2
    write_file(".gitignore", "_*.py\n")
    assert f"git add --force {HELPER_MODULE}" in run_hook(command, "shop/model.py").stderr
    run_git("add", "--force", HELPER_MODULE)
    assert run_hook(command, "shop/model.py").exit_code == 0


def test_a_hook_fails_for_unstaged_helpers_and_for_a_missing_module(repository):
    invoke_cli("apply", "--select", "int-remainder")
    run_git("add", ".")
    invoke_cli("apply")
    assert "has helpers that are not staged" in run_hook("check", "shop/model.py").stderr
    Path(HELPER_MODULE).unlink()
    assert "does not exist, but shop/model.py imports it" in run_hook("check", "shop/model.py").stderr


def test_an_untracked_helper_module_that_nothing_imports_is_no_error(repository):
    write_file(HELPER_MODULE, "")
    write_file("shop/__init__.py", "# _trt_helpers\nfrom other import _trt_helpers\n")
    assert run_hook("check", "shop/__init__.py").exit_code == 0


@pytest.mark.parametrize(("mark", "newline"), [(b"", b"\n"), (codecs.BOM_UTF8, b"\r\n")], ids=["plain", "windows"])
def test_add_suppressions_only_inserts_comments_and_is_idempotent(mark, newline):
    text = WITH_UNFIXABLE.replace("% 4", "% 4  # noqa: E501").replace("y[:, :2] = 0", "y[:, :2] = 0    ").rstrip()
    path = write_file("m.py", before := mark + text.encode().replace(b"\n", newline))
    result = invoke_cli("check", "--add-suppressions")
    assert (result.exit_code, result.stdout.splitlines()[0]) == (0, "Suppressed 3 findings in 1 file.")
    after = path.read_bytes()
    assert re.sub(rb"(?:(?<=\S)  )?# trt-codemod: ignore\[[\w-]+\]", b"", after) == before
    assert invoke_cli("check").exit_code == 0
    assert "Suppressed 0 findings" in invoke_cli("check", "--add-suppressions").stdout
    assert path.read_bytes() == after


def test_add_suppressions_reports_what_it_cannot_write():
    write_file("m.py").chmod(0o444)
    result = invoke_cli("check", "--add-suppressions")
    assert (result.exit_code, "read-only" in result.stderr) == (2, True)
    assert "needs files" in invoke_cli("check", "--add-suppressions", "-", input=MODEL).stderr
    (file,) = trt_codemod.check(write_file("edited.py")).files
    write_file("edited.py", "\n" + MODEL)
    assert "changed after it was read" in str(suppress_findings(file).error)
