"""What `check` reports and what `apply` fixes in blockers/, on dynamo and both ONNX routes. A row is one model.

`plain` is `apply --target dynamo,onnx` with `--dynamic` or `--precision fp16` as the model's mode says. `full` adds
`--recipe` and `--unsafe-fixes`.
"""

import json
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

import trt_codemod
from trt_codemod.core.routes import EXPORT_TARGETS, get_target_routes
from trt_codemod.profiles.model import SEVERITY, RouteResult
from trt_codemod.verifier.process.executor import ONNX_IMPORTS, Batch
from trt_codemod.verifier.protocol.jobs import Job, Outcome

MODEL_DIRECTORY = HERE / "blockers"
BROKEN: dict[str, list[str]] = json.loads((MODEL_DIRECTORY / "guilty_lines.json").read_text())
ROUTES = get_target_routes(EXPORT_TARGETS)


def measure_model(batch: Batch, model: str) -> Row:
    path = MODEL_DIRECTORY / f"{model}.py"
    job = Job(str(path), latency=False, timeout=120)
    reference = batch.get_reference(job)
    mode = {"target": EXPORT_TARGETS, "dynamic": reference.dynamic, "precision": reference.precision}
    default_report = trt_codemod.diff(path, **mode)
    full_report = trt_codemod.diff(path, recipe=path, unsafe_fixes=True, **mode)
    texts = {"before": path.read_text()}
    texts |= {
        name: report.rewritten.get(path, texts["before"])
        for name, report in (("plain", default_report), ("full", full_report))
    }
    outcomes = {text: _compile_source(batch, path, text) for text in dict.fromkeys(texts.values())}
    row: Row = {"findings": sorted({item.rule for item in default_report.findings})}
    row |= {name: [_format_status(outcome) for outcome in outcomes[text]] for name, text in texts.items()}
    return row | {"failures": [relativize_paths(item.message)[:200] for item in outcomes[texts["full"]] if item.failed]}


def _compile_source(batch: Batch, path: Path, text: str) -> list[Outcome]:
    jobs = [Job(str(path), route, {path: text}, latency=False, timeout=120) for route in ROUTES]
    outcomes = {job.route: outcome for job, outcome in batch.run_jobs(jobs)}
    return [outcomes[route] for route in ROUTES]


def _format_status(outcome: Outcome) -> str:
    status = "right" if outcome.status == "checked" else outcome.status
    return RouteResult(status, outcome.engines, tuple(operator.name for operator in outcome.left)).label


def summarize_rows(rows: dict[str, Row]) -> list[str]:
    pairs = [
        (rows[model], ROUTES.index(route)) for model, routes in BROKEN.items() if model in rows for route in routes
    ]
    broken = [row for model, row in rows.items() if BROKEN[model]]

    def count_passing_rows(side: str) -> int:
        return sum(row[side][route_index] in ("right", "fallback") for row, route_index in pairs)

    changes = (zip(row["before"], row[side], strict=True) for row in rows.values() for side in ("plain", "full"))
    lines = [
        ["Broken models with a finding", f"{sum(bool(row['findings']) for row in broken)} of {len(broken)}"],
        ["Broken pairs", len(pairs)],
        ["Right as they come", count_passing_rows("before")],
        ["Right after `apply`", count_passing_rows("plain")],
        ["Right after `apply --recipe --unsafe-fixes`", count_passing_rows("full")],
        [
            "Pairs made worse, of all",
            sum(SEVERITY[new] > SEVERITY[old] for transitions in changes for old, new in transitions),
        ],
    ]
    return format_table(["", ""], lines)


def _format_row(row: Row) -> str:
    return f"{row['findings']}; {row['before']}, plain {row['plain']}, full {row['full']} {row['failures']}"


def main() -> None:
    arguments = create_parser(__doc__, "applied_blockers.json").parse_args()
    results = BenchmarkResults(arguments)
    if arguments.render:
        publish_results(
            "applied_blockers", [results.describe_environment(libraries=False), "", *summarize_rows(results.rows)]
        )
        return
    results.measure_rows(BROKEN, measure_model, _format_row, ONNX_IMPORTS, lambda batch: batch.workers)
    print("\n".join(summarize_rows(results.rows)))


if __name__ == "__main__":
    with exit_on_error():
        main()
