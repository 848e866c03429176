"""The tool as users get it: from a wheel, and as a pre-commit hook. Both install from the package index."""

import os
import shutil
import sys
import zipfile

import pytest
from cli_support import CLEAN, MODEL, ROOT, run_command, run_git, write_file

import trt_codemod

SYMLINKS = ("cli", "codemods", "samples")


@pytest.fixture
def checkout(tmp_path):
    """A copy of the sources, so that building leaves nothing in the real ones."""
    copy = tmp_path / "checkout"
    for directory in ("cli", "codemods", "samples", "trt_codemod"):
        shutil.copytree(ROOT / directory, copy / directory, ignore=shutil.ignore_patterns("__pycache__", *SYMLINKS))
    for name in SYMLINKS:  # as git checks out a symlink on Windows
        (copy / "trt_codemod" / name).write_text(f"../{name}")
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, copy)
    return copy


def assert_succeeds(*command):
    result = run_command(*command, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_wheel_runs_outside_the_checkout_without_torch(checkout, tmp_path):
    assert_succeeds(sys.executable, "-m", "build", "--outdir", "dist", checkout)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = [path.relative_to(checkout) for path in checkout.glob("*/**/*.py")]
    assert {f"trt_codemod/{path.as_posix().removeprefix('trt_codemod/')}" for path in sources} <= packed
    assert {name.partition("/")[0] for name in packed} == {"trt_codemod"}
    shutil.rmtree(checkout)

    assert_succeeds(sys.executable, "-m", "venv", "--without-pip", "env")
    assert_succeeds(sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-compile", wheel)
    assert run_command("env/bin/python", "-c", "import torch").returncode == 1
    path = write_file("m.py")
    assert "Profile in use: 2.11" in assert_succeeds("env/bin/trt-codemod", "rules", "--profile", "2.11")
    assert "verify" in assert_succeeds("env/bin/trt-codemod", "--help")
    assert "Evidence" in assert_succeeds("env/bin/trt-codemod", "explain", "int-remainder")
    assert "Fixed 2 findings in 1 file" in assert_succeeds("env/bin/trt-codemod", "apply")
    assert path.read_text() == trt_codemod.rewrite(MODEL)
    assert "Wrote .pre-commit-config.yaml" in assert_succeeds(
        "env/bin/trt-codemod", "init", "--target", "onnx", "--pre-commit"
    )


def test_pre_commit_hooks(checkout, tmp_path, monkeypatch):
    run_git("init", cwd=checkout)
    run_git("add", ".", cwd=checkout)
    run_git("commit", "-m", "Release", cwd=checkout)
    revision = run_git("rev-parse", "HEAD", cwd=checkout).decode().strip()
    run_git("init", "project")
    monkeypatch.chdir("project")
    hooks = "[{id: trt-codemod}, {id: trt-codemod-check}]"
    write_file(".pre-commit-config.yaml", f"repos: [{{repo: '{checkout}', rev: '{revision}', hooks: {hooks}}}]\n")
    write_file("pyproject.toml", "[tool.trt-codemod]\nexclude = ['vendor']\n")

    def run_hook(*hook):
        run_git("add", ".")
        environment = {**os.environ, "PRE_COMMIT_HOME": str(tmp_path / "cache")}
        return run_command(sys.executable, "-m", "pre_commit", "run", *hook, env=environment, text=True)

    result = run_hook()
    assert (result.returncode, result.stdout.count("no files to check")) == (0, 2), result.stdout
    write_file("clean.py", CLEAN)
    vendored, model = write_file("vendor/m.py"), write_file("m.py")
    result = run_hook("trt-codemod-check")
    assert (result.returncode, model.read_text()) == (1, MODEL)
    assert "m.py:10:13: int-remainder" in result.stdout
    assert "files were modified by this hook" in run_hook("trt-codemod").stdout
    assert (model.read_text(), vendored.read_text()) == (trt_codemod.rewrite(MODEL), MODEL)
    assert run_hook().returncode == 0
