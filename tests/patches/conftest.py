import pytest


@pytest.fixture(autouse=True)
def empty_project(tmp_path, monkeypatch):
    """Each test runs in the root of an empty repository."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRT_CODEMOD_DEBUG", "1")
    (tmp_path / ".git").mkdir()
