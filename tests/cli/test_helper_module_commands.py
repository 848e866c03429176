"""The commands with a helper module, and with a helper that is out of date."""

import json
from pathlib import Path

import pytest
from cli_support import MODEL, invoke_cli, run_git, write_file

MODULE = Path("shop/_trt.py")


@pytest.fixture(autouse=True)
def package():
    write_file("shop/__init__.py", "")
    write_file("shop/a.py")
    write_file("shop/b.py")


def write_configuration():
    write_file("pyproject.toml", "[tool.trt-codemod]\nhelper-module = 'shop._trt'\n")


def read_texts():
    return {path.name: path.read_text() for path in Path("shop").glob("*.py")}


def restore_files():
    MODULE.unlink()
    write_file("shop/a.py")
    write_file("shop/b.py")


def test_apply_diff_and_review_give_the_same_files():
    write_configuration()
    run_git("init")
    assert "shop/_trt.py: created the helper module" in invoke_cli("apply").stdout
    applied = read_texts()
    assert "def _" in applied["_trt.py"]
    assert "def _" not in applied["a.py"]
    assert invoke_cli("check").exit_code == 0
    restore_files()
    patch = invoke_cli("diff").stdout_bytes
    assert not MODULE.exists()
    run_git("apply", input=patch)
    assert read_texts() == applied
    restore_files()
    assert invoke_cli("review", input="y\ny\na\n").exit_code == 0
    assert read_texts() == applied


def test_standard_input_never_needs_a_helper_that_is_missing():
    write_configuration()
    text = invoke_cli("apply", "--stdin-filename", "shop/a.py", input=MODEL).stdout
    assert ("def _" in text, "_trt import" in text, MODULE.exists()) == (True, False, False)


def test_an_outdated_helper_is_a_finding_in_every_format():
    invoke_cli("apply")
    write_configuration()
    (run,) = json.loads(invoke_cli("check", "--format", "sarif").stdout)["runs"]
    assert {run["tool"]["driver"]["rules"][item["ruleIndex"]]["id"] for item in run["results"]} == {"outdated-helper"}
    for style in ("text", "concise", "github", "json"):
        assert "outdated-helper" in invoke_cli("check", "--select", "outdated-helper", "--format", style).stdout
    assert invoke_cli("check", "--ignore", "outdated-helper").exit_code == 0
    assert "an earlier release wrote it" in invoke_cli("explain", "outdated-helper").stdout
