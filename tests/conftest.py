import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def _cache_of_the_test_run(tmp_path_factory):
    """The tests leave the developer's own cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield
