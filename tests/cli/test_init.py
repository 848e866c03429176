import codecs
import json
import sys
from pathlib import Path

import pytest
import tomlkit
import yaml
from cli_support import COMMAND, MODEL, invoke_cli, restore_default_signals, run_command, run_git, write_file

from trt_codemod.scaffold import project_setup
from trt_codemod.scaffold.pre_commit import format_entry

HOOKS = ".pre-commit-config.yaml"
BLACK = "repo: 'https://example.invalid/black'"


@pytest.fixture(autouse=True)
def package(monkeypatch):
    monkeypatch.setattr(project_setup, "detect_installed_profile", lambda: "2.11")
    write_file("shop/__init__.py", "")
    write_file("shop/model.py", MODEL)


def read_table(path="pyproject.toml"):
    return tomlkit.parse(Path(path).read_text(encoding="utf-8-sig")).unwrap()["tool"]["trt-codemod"]


def read_files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def is_preserved(old, new):
    """Every line of `old` is in `new`, in order."""
    remaining = iter(new.splitlines(keepends=True))
    return all(line in remaining for line in old.splitlines(keepends=True))


def test_an_explicit_target_needs_no_prompts_and_the_result_works():
    result = invoke_cli("init", "--target", "onnx,script", input="y\ny\n")
    assert result.exit_code == 0
    assert list(read_files()) == ["pyproject.toml"]
    assert "`trt-codemod init --pre-commit`" in result.stderr
    module = read_table()["helper-module"]
    assert read_table() == {"target": ["script", "onnx"], "helper-module": module, "profile": "2.11"}
    assert module.startswith("shop.")
    assert json.loads(invoke_cli("check", "--format", "json").stdout)["profiles"] == ["2.11"]
    assert invoke_cli("apply").exit_code == 0
    assert Path(module.replace(".", "/") + ".py").is_file()


def test_init_prompts_until_a_route_is_entered_and_then_for_the_optional_files():
    result = invoke_cli("init", input="\ndinamo\nDynamo, onnx\nperhaps\ny\n\n")
    assert "did you mean 'dynamo'?" in result.stderr
    assert read_table()["target"] == ["dynamo", "onnx"]
    assert sorted(read_files()) == [HOOKS, "pyproject.toml"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_init_prompts_on_a_terminal_with_an_explicit_target_and_ctrl_c_writes_nothing():
    pexpect = pytest.importorskip("pexpect")
    child = pexpect.spawn(
        COMMAND[0], [*COMMAND[1:], "init", "--target", "onnx"], timeout=60, preexec_fn=restore_default_signals
    )
    child.expect("pre-commit hook")
    child.sendline("y")
    child.expect("recipe")
    child.sendintr()
    child.expect(pexpect.EOF)
    child.close()
    assert (child.exitstatus, read_files()) == (130, {})


def test_without_a_route_nothing_is_written():
    result = invoke_cli("init", input="")
    assert (result.exit_code, read_files()) == (2, {})
    assert "--target dynamo" in result.stderr


def test_a_second_run_is_a_no_op():
    invoke_cli("init", "--target", "dynamo", "--pre-commit", "--recipe")
    write_file("trt_recipe.py", "# filled in")
    before = read_files()
    assert invoke_cli("init", "--pre-commit", "--recipe").stdout.count("Kept ") == 3
    assert "trt-codemod init --" not in invoke_cli("init").stderr
    assert read_files() == before


def test_an_unknown_toolchain_is_not_pinned(monkeypatch):
    monkeypatch.setattr(project_setup, "detect_installed_profile", lambda: None)
    assert "trt-codemod probe" in invoke_cli("init", "--target", "dynamo").stderr
    assert "profile" not in read_table()


@pytest.mark.parametrize(
    "text",
    [
        "# top\n[project]\nname = 'shop'  # why\n\n[tool.ruff]\nline-length = 99\n\n# end\n",
        "[[tool.a.b]]\nx = 1\n[project]\nname = 'shop'\n[[tool.a.b]]\nx = 2\n",
        "[tool.trt-codemod]\n# slow\nignore = [\n  'chunk',  # why\n]\n\n# about ruff\n[tool.ruff]\nfix = true\n",
        "[tool.trt-codemod.settings]\nmin_block_size = 5\n",
        "[tool]\ntrt-codemod.ignore = ['chunk']\n",
    ],
    ids=range(5),
)
@pytest.mark.parametrize(("mark", "ending"), [(b"", b"\n"), (codecs.BOM_UTF8, b"\r\n")], ids=["plain", "windows"])
def test_existing_configuration_lines_are_preserved(text, mark, ending):
    old = mark + text.encode().replace(b"\n", ending)
    path = write_file("pyproject.toml", old)
    assert invoke_cli("init", "--target", "dynamo").exit_code == 0
    new = path.read_bytes()
    assert new.startswith(mark)
    assert is_preserved(old[len(mark) :], new[len(mark) :])
    assert new.count(b"\n") == new.count(ending)
    assert read_table()["target"] == ["dynamo"]
    assert invoke_cli("check").exit_code < 2


def test_mixed_line_endings_and_a_missing_last_one():
    path = write_file("pyproject.toml", b"[project]\r\nname = 'shop'\nversion = '1'")
    invoke_cli("init", "--target", "dynamo")
    assert path.read_bytes().startswith(b"[project]\r\nname = 'shop'\nversion = '1'\n\n[tool.trt-codemod]\n")


def test_only_an_option_replaces_a_key():
    write_file(
        "pyproject.toml", "[tool.trt-codemod]\ntarget = 'trace'  # old\nprofile = 'none'\nhelper-module = 'shop.h'\n"
    )
    assert '(was "trace")' in invoke_cli("init", "--target", "onnx", "--dynamic").stdout
    assert read_table() == {"target": ["onnx"], "profile": "none", "helper-module": "shop.h", "dynamic": True}
    assert "# old" in Path("pyproject.toml").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# later\n",
        "fail_fast: true\n",
        f"repos:\n-   {BLACK}  # pinned\n    hooks:\n    -   id: black\n",
        f"# top\nrepos:\n  # first\n  - {BLACK}\n    hooks: [{{id: black}}]\n\n# about ci\nci:\n  skip: []\n",
        f"repos:\n    - {BLACK}\n      exclude: |\n        (?x)\n        # no comment\nfail_fast: true\n",
        f"---\nrepos:\n- {BLACK}\n...\n",
    ],
    ids=range(7),
)
def test_the_hook_is_appended_and_existing_hook_lines_are_preserved(text):
    old = text.encode().replace(b"\n", b"\r\n")
    path = write_file(HOOKS, old)
    assert invoke_cli("init", "--target", "dynamo", "--pre-commit").exit_code == 0
    settings = yaml.safe_load(text) or {}
    assert yaml.safe_load(path.read_bytes()) == settings | {
        "repos": settings.get("repos", []) + yaml.safe_load(format_entry())
    }
    assert is_preserved(old, path.read_bytes())
    assert "# about ci\nci:" in path.read_text() or "about ci" not in text


@pytest.mark.parametrize("repos", ["", " []", " null", f" [{{{BLACK}}},]"])
def test_the_hook_is_appended_to_a_list_that_is_empty_or_on_one_line(repos):
    path = write_file(HOOKS, f"repos:{repos}  # ours")
    assert invoke_cli("init", "--target", "dynamo", "--pre-commit").exit_code == 0
    assert yaml.safe_load(path.read_text())["repos"][-1:] == yaml.safe_load(format_entry())
    assert "  # ours\n" in path.read_text()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("pyproject.toml", "[project", "invalid TOML"),
        ("pyproject.toml", "[project]".encode("utf-16"), "save it as UTF-8"),
        ("pyproject.toml", "tool = {ruff = {}}", 'add to [tool.trt-codemod]: target = ["dynamo"]'),
        ("pyproject.toml", "[tool.trt-codemod]\ntargets = 'onnx'", "did you mean 'target'?"),
        ("pyproject.toml", "[tool.trt_codemod]\nignore = 'chunk'", "as the table [tool.trt-codemod]"),
        (HOOKS, "repos: [", "invalid YAML"),
        (HOOKS, "- repo: local", "expected a mapping"),
        (HOOKS, "{fail_fast: true}", "add the hook by hand"),
    ],
)
def test_a_file_that_cannot_be_extended_aborts_init_before_any_write(name, content, message):
    write_file(name, content)
    before = read_files()
    result = invoke_cli("init", "--target", "dynamo", "--pre-commit", "--recipe")
    assert (result.exit_code, read_files()) == (2, before)
    assert f"{name}: " in result.stderr
    assert message in result.stderr


def test_in_a_subdirectory_it_finds_the_projects_files(monkeypatch):
    run_git("init")
    write_file("libs/a/pyproject.toml", "")
    write_file("libs/a/src/net/__init__.py", "")
    monkeypatch.chdir("libs/a/src")
    assert invoke_cli("init", "--target", "onnx", "--pre-commit", "--recipe").exit_code == 0
    assert read_table("../pyproject.toml")["target"] == ["onnx"]
    assert Path("../trt_recipe.py").is_file()
    assert Path("../../..", HOOKS).is_file()


def test_pre_commit_accepts_the_hook():
    pytest.importorskip("pre_commit")
    invoke_cli("init", "--target", "script", "--pre-commit")
    assert run_command(sys.executable, "-m", "pre_commit", "validate-config", HOOKS).returncode == 0


def test_the_recipe_has_dynamic_sizes_and_reports_what_is_missing():
    pytest.importorskip("torch")
    invoke_cli("init", "--target", "dynamo", "--dynamic", "--recipe")
    recipe = {}
    exec(Path("trt_recipe.py").read_text(), recipe)
    assert [len(x) for (x,) in recipe["input_sets"]()] == [1, 8]
    with pytest.raises(NotImplementedError, match=r"fill in Model\(\)"):
        recipe["Model"]()
