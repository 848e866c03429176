"""The cache saves work, and in no state does it change a result."""

import os
import random
import sqlite3
import subprocess
import sys

import pytest
from analysis_support import BASE, get_fix_tiers, write_files

import trt_codemod
from trt_codemod.linter import linter
from trt_codemod.project import cache, file_list, summary_index

SUBCLASS = "from base import Base\n\nclass Sub(Base):\n    def embed(self, x):\n        return x + 0\n"


@pytest.fixture
def cache_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(
        file_list, "_TIMESTAMP_RESOLUTION_NS", 0
    )  # otherwise every file is too recent for its mtime to be trusted
    return tmp_path / "cache" / "trt-codemod" / "cache.sqlite"


@pytest.fixture
def root(tmp_path, cache_file):
    return write_files(tmp_path / "repo", {".git/": "", "base.py": BASE, "sub.py": SUBCLASS})


@pytest.fixture
def call_log(monkeypatch):
    """The names of the files that are summarised, and of those that are analysed."""
    calls, summarise, analyse = (
        {"summarised": [], "analysed": []},
        summary_index.summarise_module,
        linter.Linter.analyse_source,
    )
    monkeypatch.setattr(
        summary_index, "summarise_module", lambda p, *a: calls["summarised"].append(p.name) or summarise(p, *a)
    )
    monkeypatch.setattr(
        linter.Linter, "analyse_source", lambda e, p, *a: calls["analysed"].append(p.name) or analyse(e, p, *a)
    )
    return calls


def check_project(root, **options):
    report = trt_codemod.check(root, **options)
    return report.findings, report.errors, report.warnings, [file.lines for file in report.files]


def test_unchanged_tree_is_not_reanalysed(root, call_log):
    first = check_project(root)
    assert call_log == {"summarised": ["base.py", "sub.py"], "analysed": ["base.py", "sub.py"]}
    assert check_project(root) == first
    assert len(call_log["analysed"]) == len(call_log["summarised"]) == 2


def test_only_edited_file_is_resummarised(root, call_log):
    check_project(root)
    (root / "base.py").write_text(BASE + "# edited\n")
    assert get_fix_tiers(root / "base.py") == ["safe"]
    assert call_log["summarised"] == ["base.py", "sub.py", "base.py"]


def test_edit_with_same_size_and_mtime_is_detected(root):
    assert get_fix_tiers(root / "base.py") == ["safe"]
    before = (root / "sub.py").stat()
    (root / "sub.py").write_text(SUBCLASS.replace("x + 0", "x    "))
    os.utime(root / "sub.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert get_fix_tiers(root / "base.py") == [None]


def test_added_and_deleted_file_is_detected(root):
    assert get_fix_tiers(root / "base.py") == ["safe"]
    write_files(root, {"new/deep/other.py": SUBCLASS.replace("x + 0", "x")})
    assert get_fix_tiers(root / "base.py") == [None]
    (root / "new/deep/other.py").unlink()
    assert get_fix_tiers(root / "base.py") == ["safe"]


def test_options_and_the_tools_code_are_part_of_the_key(root, call_log, monkeypatch):
    assert get_fix_tiers(root / "base.py") == ["safe"]
    assert get_fix_tiers(root / "base.py", ignore="slice-write") == []
    monkeypatch.setattr(cache, "compute_tool_fingerprint", lambda: b"another release")
    assert get_fix_tiers(root / "base.py") == ["safe"]
    assert call_log["analysed"] == ["base.py"] * 3


def test_apply_after_check_still_rewrites(root):
    check_project(root)
    assert len(trt_codemod.apply(root).fixed) == 1
    assert check_project(root)[0] == []


def test_no_cache_neither_writes_nor_reads(root, cache_file, call_log):
    command = [sys.executable, "-m", "trt_codemod", "check", "--no-cache", root]
    assert subprocess.run(command, capture_output=True).returncode == 1
    assert not cache_file.parent.exists()
    assert check_project(root) == check_project(root, cache=False)
    assert len(call_log["analysed"]) == 4


@pytest.mark.parametrize("seed", range(25))
def test_corrupt_cache_changes_no_result(root, cache_file, seed):
    expected, rng = check_project(root), random.Random(seed)
    data = bytearray(cache_file.read_bytes())
    used = [n for n, byte in enumerate(data) if byte]
    for position in rng.sample(used, rng.choice([1, 5, 200])):
        data[position] = rng.randrange(256)
    cache_file.write_bytes(data[: rng.randrange(len(data))] if seed % 5 == 0 else data)
    assert check_project(root) == check_project(root) == expected


def test_invalid_database_file_is_replaced(root, cache_file, call_log):
    write_files(cache_file.parent, {cache_file.name: "not a database" * 100})
    assert get_fix_tiers(root / "base.py") == get_fix_tiers(root / "base.py") == ["safe"]
    assert call_log["analysed"] == ["base.py"]


def test_uncreatable_cache_changes_no_result(root, cache_file):
    cache_file.parent.parent.write_text("a file where the directory should be")
    assert check_project(root) == check_project(root, cache=False)


@pytest.mark.parametrize("pragma", ["max_page_count = 3", "query_only = ON"], ids=["full", "read-only"])
def test_unwritable_cache_changes_no_result(root, cache_file, monkeypatch, pragma):
    check_project(root)
    connect = cache.Cache._open_database
    monkeypatch.setattr(
        cache.Cache, "_open_database", lambda self: connect(self).execute(f"PRAGMA {pragma}").connection
    )
    write_files(root, {"sub.py": SUBCLASS.replace("x + 0", "x"), **{f"m{n}.py": BASE + "#" * n for n in range(9)}})
    assert check_project(root) == check_project(root) == check_project(root, cache=False)


def test_locked_cache_changes_no_result(root, cache_file, monkeypatch):
    expected = check_project(root)
    monkeypatch.setattr(cache, "_LOCK_TIMEOUT_SECONDS", 0.01)
    other = sqlite3.connect(cache_file)
    other.execute("BEGIN EXCLUSIVE")
    assert check_project(root) == expected
    other.close()


def test_concurrent_runs_give_same_output(root):
    command = [sys.executable, "-m", "trt_codemod", "check", "--format", "json", root]
    runs = [subprocess.Popen([*command, f"-j{n % 2 + 1}"], stdout=subprocess.PIPE) for n in range(4)]
    outputs = {run.communicate()[0] for run in runs}
    assert outputs == {subprocess.run([*command, "--no-cache"], capture_output=True).stdout}
    assert b"slice-write" in outputs.pop()


def test_cache_size_is_bounded(cache_file, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 200_000)
    for number in range(100):
        instance = cache.Cache()
        instance.put_value(os.urandom(20_000), str(number))
        instance.save_entries()
    assert cache_file.stat().st_size < 300_000
    assert (cache.Cache().get_value("0"), len(cache.Cache().get_value("99"))) == (None, 20_000)
