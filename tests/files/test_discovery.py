import subprocess
from pathlib import Path

import pytest

from trt_codemod.files.discovery import discover_files


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def create_files(*names):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).touch()

    return create_files


def discover_names(*paths, **options):
    files, errors = discover_files(paths, **options)
    assert errors == []
    return [file.as_posix() for file in files]


def test_environments_and_other_files_are_skipped(tree):
    tree("b.py", "a.py", "a.txt", "pkg/c.py", ".venv/x.py", "env/pyvenv.cfg", "env/x.py", "c/conda-meta/h", "c/x.py")
    Path(".#a.py").symlink_to("editor@host.1")
    Path("pkg/loop").symlink_to("..")
    assert discover_names(".") == ["a.py", "b.py", "pkg/c.py"]


@pytest.mark.parametrize(
    "patterns",
    [
        "gen/\n*_pb2.py",
        "/a.py\npkg/gen",
        "*.py\n!a.py",
        "*\n!*/\n!b.py",
        "*.py\n!pkg/",
        "*_pb2.py\n!pkg",
        "/*\n!/pkg\n/pkg/*\n!/pkg/gen",
        "pkg/**\n!pkg/a.py",
        "gen/\n!gen/b.py",
        "**/gen/*.py\r\n# a.py\r\n",
        "!\n[\n\\\na.py",
    ],
)
@pytest.mark.parametrize("start", [".", "pkg"])
def test_gitignore_handling_matches_git(tree, patterns, start):
    tree("a.py", "gen/b.py", "pkg/a.py", "pkg/x_pb2.py", "pkg/gen/b.py", "pkg/sub/a.py", "pkg/sub/c.py", "pkg/own.py")
    subprocess.run(["git", "init", "-q"], check=True)
    Path(".gitignore").write_text(patterns, newline="")
    Path("pkg/sub/.gitignore").write_text("c.py\n!a.py\n")
    Path(".git/info").mkdir(exist_ok=True)
    Path(".git/info/exclude").write_text("own.py\n")
    listed = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard", start], text=True)
    assert sorted(discover_names(start)) == sorted(name for name in listed.split() if name.endswith(".py"))


def test_a_named_package_in_an_ignored_environment_is_searched(tree):
    tree(".git/HEAD", ".venv/pyvenv.cfg", ".venv/site-packages/pkg/m.py")
    Path(".venv/.gitignore").write_text("*\n")
    assert discover_names(".venv/site-packages/pkg") == [".venv/site-packages/pkg/m.py"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("old", ["a.py", "pkg/a.py"]),
        ("old/", ["a.py", "pkg/a.py"]),
        ("a.*", ["old/b.py", "pkg/old/b.py"]),
        ("./old", ["a.py", "pkg/a.py", "pkg/old/b.py"]),
        ("pkg/*", ["a.py", "old/b.py"]),
        ("**/old/*.py", ["a.py", "pkg/a.py"]),
    ],
)
def test_exclude(tree, pattern, expected):
    everything = ["a.py", "old/b.py", "pkg/a.py", "pkg/old/b.py"]
    tree(*everything)
    assert discover_names(".", exclude=[pattern]) == expected
    assert discover_names(*everything, exclude=[pattern]) == everything
    assert discover_names(*everything, exclude=[pattern], force_exclude=True) == expected


def test_a_file_is_listed_once(tree):
    tree("pkg/a.py")
    Path("link.py").symlink_to("pkg/a.py")
    assert discover_names("pkg/a.py", "pkg", ".", Path("pkg/a.py").absolute(), "link.py") == ["pkg/a.py"]


def test_invalid_paths_do_not_affect_valid_ones(tree):
    tree("a.py", "n.ipynb")
    files, errors = discover_files(["gone.py", "n.ipynb", "a.py"])
    assert files == [Path("a.py")]
    assert str(errors[0]) == "gone.py: no such file or directory"
    assert "notebooks are not supported" in str(errors[1])
