"""benchmarks/forms.json. A variant with no current record is unmeasured, and fails no test."""

import json
import runpy
from pathlib import Path

import pytest

from trt_codemod.profiles.model import SEVERITY

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
RECORD = json.loads((BENCHMARKS / "forms.json").read_text())
COMPLETE = {name: row for name, row in RECORD["forms"].items() if {"before", "after"} <= row.keys()}
ORIGINAL, REWRITTEN = "def f(x):\n    return x % 2", "def f(x):\n    half = x // 2\n    return x - half * 2"


@pytest.mark.parametrize(
    ("sources", "expected_sides"),
    [
        ((ORIGINAL, REWRITTEN.replace("half", "quotient") + "  # a comment"), ["before", "after"]),
        ((ORIGINAL, REWRITTEN.replace("x - half * 2", "x - 2 * half")), ["before"]),
        ((ORIGINAL.replace("2", "3"), REWRITTEN.replace("2", "3")), []),
    ],
)
def test_a_result_is_kept_only_for_unchanged_code(tmp_path, sources, expected_sides):
    record_type = runpy.run_path(str(BENCHMARKS / "forms.py"))["VariantResults"]
    earlier = record_type({"variant": (ORIGINAL, REWRITTEN)})
    earlier.require_toolchain("torch 1.0, a GPU", "this machine")
    for side in ("before", "after"):
        earlier.add_result("variant", side, ["right"] * 5, "a GPU")
    earlier.write_results(tmp_path / "forms.json")
    current = record_type({"variant": sources})
    current.read_results(tmp_path / "forms.json")
    assert [side for _, side in current.results] == expected_sides


@pytest.mark.parametrize("name", COMPLETE)
def test_no_fix_regresses_on_a_route(name):
    results = zip(RECORD["routes"], COMPLETE[name]["before"], COMPLETE[name]["after"], strict=True)
    assert [
        route for route, before, after in results if after != "skipped" and SEVERITY[after] > SEVERITY[before]
    ] == []
