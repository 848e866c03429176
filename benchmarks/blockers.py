"""Counts how often the diagnosis names the failing line for the models in blockers/, each on the routes that it breaks.

A row is named MODEL/ROUTE.
"""

import json
import statistics
from collections import Counter
from pathlib import Path

from model_runs import (
    HERE,
    BenchmarkResults,
    Row,
    create_parser,
    exit_on_error,
    format_table,
    publish_results,
    relativize_paths,
)

from trt_codemod.verifier.diagnosis.records import Blocker
from trt_codemod.verifier.explanation import FailureExplainer
from trt_codemod.verifier.process.executor import ONNX_IMPORTS, Batch
from trt_codemod.verifier.protocol.jobs import Job

MODEL_DIRECTORY = HERE / "blockers"
EXPECTED_LINES: dict[str, list[int]] = {
    f"{model}/{route}": lines
    for model, routes in json.loads((MODEL_DIRECTORY / "guilty_lines.json").read_text()).items()
    for route, lines in routes.items()
}
_TIMEOUT = 120


def measure_diagnosis(batch: Batch, name: str) -> Row:
    model, _, route = name.partition("/")
    recipe = MODEL_DIRECTORY / f"{model}.py"
    job = Job(str(recipe), route, latency=False, timeout=_TIMEOUT)
    outcome = batch.compile_job(job)
    row = {
        "status": outcome.status,
        "step": outcome.step,
        "message": relativize_paths(outcome.message),
        "guilty": EXPECTED_LINES[name],
    }
    if not outcome.failed:
        return row | {"caught": False, "located": False, "compiles": 0, "blockers": []}
    diagnosis = FailureExplainer(batch).explain_failure(job, outcome, rewritten=False)
    location = diagnosis.location
    located = location is not None and Path(location.path) == recipe and location.line in EXPECTED_LINES[name]
    columns = {
        "located": located,
        "compiles": diagnosis.compiles,
        "blockers": list(map(_serialize_blocker, diagnosis.blockers)),
    }
    return row | {"caught": True} | columns | ({"notes": outcome.notes} if location is None else {})


def _serialize_blocker(blocker: Blocker) -> Row:
    assert blocker.location is not None
    location = f"{Path(blocker.location.path).name}:{blocker.location.line}"
    return {
        "place": location,
        "cause": blocker.cause,
        "operator": blocker.operator,
        "message": relativize_paths(blocker.message),
    }


def _format_location(row: Row) -> str:
    return (
        ", ".join(f"{blocker['place'].rpartition(':')[2]} ({blocker['cause']})" for blocker in row["blockers"])
        or "no line"
    )


def _format_row(row: Row) -> str:
    if not row["caught"]:
        return f"NO FAILURE: {row['status']}"
    verdict = "located" if row["located"] else f"MISSED {row['guilty']}"
    return f"{verdict}; {row['status']} at {row['step']}; {_format_location(row)}; {row['compiles']} compiles"


def summarize_rows(rows: dict[str, Row]) -> list[str]:
    caught = [row for row in rows.values() if row["caught"]]
    located, compiles = sum(row["located"] for row in caught), [row["compiles"] for row in caught] or [0]
    others = [(row, blocker) for row in caught for blocker in row["blockers"][1:]]
    expected_count = sum(int(blocker["place"].rpartition(":")[2]) in row["guilty"] for row, blocker in others)
    return format_table(
        ["", ""],
        [
            ["Broken pairs measured", f"{len(rows)} of {len(EXPECTED_LINES)}"],
            ["The verifier fails the pair", len(caught)],
            ["The first line that it names is an expected line", f"{located} ({located / max(1, len(rows)):.0%})"],
            ["Further lines named, and those of them that are expected lines", f"{len(others)}, {expected_count}"],
            ["Diagnoses that compile nothing", compiles.count(0)],
            ["Compiles of a diagnosis: mean, and most", f"{statistics.mean(compiles):.1f}, {max(compiles)}"],
        ],
    )


def render_results(results: BenchmarkResults) -> list[str]:
    rows = results.rows
    causes = Counter(row["blockers"][0]["cause"] for row in rows.values() if row["located"])
    misses = [
        [
            f"`{name}`",
            ", ".join(map(str, row["guilty"])),
            _format_location(row) if row["caught"] else f"no failure: {row['status']}",
        ]
        for name, row in rows.items()
        if not row["located"]
    ]
    lines = [f"Measured with {results.setting['stack']}.", "", *summarize_rows(rows), ""]
    lines.append(
        f"The located pairs by cause: {', '.join(f'{count} `{cause}`' for cause, count in causes.most_common())}."
    )
    return [*lines, "", *format_table(["Missed", "Expected lines", "Named"], misses)] if misses else lines


def main() -> None:
    arguments = create_parser(__doc__, "blockers.json").parse_args()
    results = BenchmarkResults(arguments)
    if arguments.render:
        publish_results("blockers", render_results(results))
        return
    results.measure_rows(EXPECTED_LINES, measure_diagnosis, _format_row, ONNX_IMPORTS)
    print("\n".join(summarize_rows(results.rows)))


if __name__ == "__main__":
    with exit_on_error():
        main()
