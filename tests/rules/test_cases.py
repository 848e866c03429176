"""Regression cases: a `fix_` file must be rewritten, and no file may behave differently."""

from pathlib import Path

import pytest
from harness import assert_same, check_route, collect_findings, record_behaviour, rewrite_source

CASES = sorted(Path(__file__).with_name("cases").glob("*.py"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_rewrite_preserves_behaviour(path):
    before = path.read_text()
    after = rewrite_source(before)
    assert rewrite_source(after) == after
    assert_same(record_behaviour(after), record_behaviour(before))
    if path.name.startswith("fix_"):
        assert after != before
        assert collect_findings(after) == []
        assert all(check_route(before, after, route) for route in ("trace", "export"))
