import os
import resource

import pytest

from trt_codemod import SourceError
from trt_codemod.files.atomic_write import replace_content


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "m.py"
    path.write_bytes(b"old")
    return path


def assert_unchanged(file, content=b"old"):
    assert file.read_bytes() == content
    assert list(file.parent.iterdir()) == [file]


def test_mode_is_preserved_and_a_symlink_is_followed(file):
    file.chmod(0o751)
    link = file.with_name("link.py")
    link.symlink_to(file.name)
    assert replace_content(link, b"old", b"new") == []
    assert link.is_symlink()
    assert file.read_bytes() == b"new"
    assert file.stat().st_mode & 0o777 == 0o751


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change the owner")
def test_owner_is_preserved(file):
    os.chown(file, 1234, 5678)
    replace_content(file, b"old", b"new")
    assert (file.stat().st_uid, file.stat().st_gid) == (1234, 5678)


def test_other_hard_links_are_unchanged(file):
    other = file.with_name("cache.py")
    os.link(file, other)
    assert "hard links" in replace_content(file, b"old", b"new")[0]
    assert (file.read_bytes(), other.read_bytes()) == (b"new", b"old")


def test_read_only_file_is_rejected(file):
    file.chmod(0o444)
    with pytest.raises(SourceError, match="read-only"):
        replace_content(file, b"old", b"new")
    assert_unchanged(file)


@pytest.mark.parametrize("edited", [b"odd", b"older", b""])
def test_a_concurrently_modified_file_is_rejected(file, edited):
    file.write_bytes(edited)
    with pytest.raises(SourceError, match="changed after it was read"):
        replace_content(file, b"old", b"new")
    assert_unchanged(file, edited)


def test_a_partial_write_failure_preserves_the_original(file):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(SourceError, match="not written: file too large"):
            replace_content(file, b"old", b"x" * 1000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_unchanged(file)


def test_an_interrupt_preserves_the_original(file, monkeypatch):
    def raise_interrupt(_descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        replace_content(file, b"old", b"new")
    assert_unchanged(file)
