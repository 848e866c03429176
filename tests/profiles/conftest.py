import tempfile

import pytest
from profile_support import TOOLCHAIN

from trt_codemod.profiles import bundled
from trt_codemod.profiles.model import Profile
from trt_codemod.profiles.serialization import write_profile


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bundle(tmp_path, monkeypatch):
    """Empties the directory of bundled profiles, and returns a function that adds one."""
    (directory := tmp_path / "bundled").mkdir()
    monkeypatch.setattr(bundled, "PROFILE_DIRECTORY", directory)

    def add_profile(name, toolchain=TOOLCHAIN, **rules):
        write_profile(Profile(toolchain, rules), directory / f"{name}.json")
        # The cache treats the bundled profiles as a part of the program, which does not change as it runs.
        monkeypatch.setenv("XDG_CACHE_HOME", tempfile.mkdtemp(dir=tmp_path))

    return add_profile
