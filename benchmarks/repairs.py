"""Runs `repair` on one route at a time, and writes no source.

`blockers` takes the broken pairs of blockers/, in rows named MODEL/ROUTE. `deployed` takes the models of
deployed_models.py, and `repositories` those of repositories.py, in rows named MODEL/PRECISION/ROUTE. Fixes that need
consent are allowed, and are counted.
"""

import ast
import json
import os
import statistics
from collections import Counter
from functools import partial
from pathlib import Path

from model_runs import (
    HERE,
    PRELOAD,
    BenchmarkResults,
    Row,
    create_parser,
    exit_on_error,
    format_location,
    format_table,
    publish_results,
    relativize_paths,
)

from trt_codemod.api.verify import plan_verification
from trt_codemod.core.routes import EXPORT_TARGETS, ROUTE_TARGETS, get_target_routes
from trt_codemod.core.source import decode_source, split_lines
from trt_codemod.repairer.budget import Budget
from trt_codemod.repairer.report import RepairReport
from trt_codemod.repairer.session import RepairSession
from trt_codemod.verifier.process.executor import ONNX_IMPORTS, Batch
from trt_codemod.verifier.protocol.jobs import Job
from trt_codemod.verifier.sources.line_mapping import try_parse_module
from trt_codemod.verifier.sources.source_change import SourceChange

BLOCKERS = HERE / "blockers"
MODELS = {"deployed": HERE / "deployed_models.py", "repositories": HERE / "repositories.py"}
_PRECISIONS = {"deployed": ("fp32", "fp16"), "repositories": ("fp32",)}
ROUTES = get_target_routes(EXPORT_TARGETS)
_BUDGET_SECONDS, _BUDGET_COMPILES = 360, 40
"""The budget of one search."""
_TIMEOUT = 150


def list_models(suite: str) -> dict[str, str]:
    """Return the task or the repository of each model. The file is parsed, as importing it would import torch."""
    calls = (node for node in try_parse_module(MODELS[suite].read_text()).body if isinstance(node, ast.Assign))
    definitions = {ast.unparse(node.targets[0]): node.value for node in calls if isinstance(node.value, ast.Call)}
    return {name: call.args[0].value for name, call in definitions.items() if ast.unparse(call.func) == "DeployedModel"}


def list_row_names(suite: str) -> list[str]:
    if suite == "blockers":
        broken = json.loads((BLOCKERS / "guilty_lines.json").read_text())
        return [f"{model}/{route}" for model, routes in broken.items() for route in routes]
    return [
        f"{m}/{precision}/{route}" for precision in _PRECISIONS[suite] for m in list_models(suite) for route in ROUTES
    ]


def measure_repair(
    batch: Batch, name: str, suite: str, cpu: bool, seconds: float = _BUDGET_SECONDS, timeout: float = _TIMEOUT
) -> Row:
    model, *precision, route = name.split("/")
    recipe = f"{MODELS[suite]}:{model}" if precision else str(BLOCKERS / f"{model}.py")
    paths = [Path(os.environ["REPOSITORIES"], list_models(suite)[model])] if suite == "repositories" else []
    options = {"target": ROUTE_TARGETS[route], "exporter": "dynamo" if route == "onnx-dynamo" else "torchscript"}
    request, files = plan_verification(
        recipe, paths, precision=next(iter(precision), None), unsafe_fixes=True, cpu=cpu, timeout=timeout, **options
    )
    report = RepairSession(batch, request, files).run_repair(Budget(seconds, _BUDGET_COMPILES))
    (entry,) = report.verification.routes
    before, after, diagnosis = (entry.before or entry.after).outcome, entry.after.outcome, entry.after.blame
    row = {"before": before.status, "after": after.status, "compiles": report.compiles, "builds": report.builds}
    if (seconds, timeout) != (_BUDGET_SECONDS, _TIMEOUT):
        row |= {"budget": seconds, "timeout": timeout}
    if before.failed:
        row |= {
            "failure": relativize_paths(before.message)[:200],
            "lines": count_changed_lines(report),
            "settings": report.settings,
        }
        row["edits"] = [f"{item.rule} {relativize_paths(item.path)}:{item.line}" for item in report.edits]
        row["consent"] = any(item.restricts_inputs for item in report.edits)
    if after.failed:
        row |= {
            "remains": relativize_paths(after.message)[:200],
            "line": format_location(diagnosis and diagnosis.location),
        }
        return row | {"cause": diagnosis.cause if diagnosis else after.cause or "unknown", "stopped": report.stopped}
    row |= {"left": sorted({item.name for item in after.left}), "ms": _round_number(after.latency_ms)}
    if not precision:
        manual_fix = batch.compile_job(Job(str(BLOCKERS / f"{model}_fixed.py"), route, timeout=_TIMEOUT))
        row["ms_by_hand"] = _round_number(manual_fix.latency_ms)
    return row


def count_changed_lines(report: RepairReport) -> int:
    """Count the lines in the model's own functions, excluding helpers and imports."""
    total = 0
    for file in (*report.changes.files, *report.library_changes.files):
        change = SourceChange(file.path, decode_source(file.change.before, file.path).text, file.change.text)
        lines = {line for span in change.find_edits() for line in span} - change.unchanged_lines.keys()
        total += sum(bool(split_lines(change.new)[line - 1].strip()) for line in lines)
    return total


def _round_number(number: float | None) -> float | None:
    return number and float(f"{number:.3g}")


def _is_passing(status: str) -> bool:
    return status in ("right", "checked")


def _format_row(row: Row) -> str:
    if _is_passing(row["before"]) and _is_passing(row["after"]):
        return row["before"]
    end = f"; {row['cause']} at {row['line']}: {row['remains']}" if "remains" in row else ""
    fixes = [*row.get("edits", ()), *(f"{key}={value}" for key, value in row.get("settings", {}).items())]
    return f"{row['before']} -> {row['after']} in {row['compiles']} compiles; {', '.join(fixes) or 'no edit'}{end}"


def summarize_rows(rows: dict[str, Row], suite: str) -> list[str]:
    broken = [row for row in rows.values() if not _is_passing(row["before"])]
    repaired = [row for row in broken if _is_passing(row["after"])]
    ratios = [row["ms"] / row["ms_by_hand"] for row in repaired if row["ms"] and row.get("ms_by_hand")]

    def format_median(numbers: list[float]) -> str:
        return f"{statistics.median(numbers):.3g}" if numbers else "-"

    lines = [
        ["Pairs measured", f"{len(rows)} of {len(list_row_names(suite))}"],
        ["Broken as they come", len(broken)],
        ["Repaired", f"{len(repaired)} ({len(repaired) / max(len(broken), 1):.0%})"],
        ["Of those: with a setting or an opset", sum(bool(row["settings"]) for row in repaired)],
        ["Of those: with an edit that needs consent", sum(row["consent"] for row in repaired)],
        [
            "Still broken, and of those with a line",
            f"{len(broken) - len(repaired)}, {sum(bool(r.get('line')) for r in broken)}",
        ],
        ["Made worse", sum(_is_passing(row["before"]) and not _is_passing(row["after"]) for row in rows.values())],
        ["Median of a repair: lines changed, helpers aside", format_median([row["lines"] for row in repaired])],
        [
            "Median of a repair: compiles, and those that reached the GPU",
            ", ".join(format_median([r[k] for r in repaired]) for k in ("compiles", "builds")),
        ],
    ]
    if ratios:
        lines.append(
            ["Latency over that of the fix by hand: median, and worst", f"{format_median(ratios)}, {max(ratios):.3g}"]
        )
    return format_table(["", ""], lines)


def render_results(results: BenchmarkResults, suite: str) -> list[str]:
    rows = results.rows
    lines = [
        results.describe_environment(libraries=suite == "deployed"),
        "",
        *summarize_rows(rows, suite),
    ]
    if suite in MODELS:
        columns = [f"{precision}/{route}" for precision in _PRECISIONS[suite] for route in ROUTES]
        cells = [
            [m, task, *(_format_cell(rows.get(f"{m}/{c}")) for c in columns)] for m, task in list_models(suite).items()
        ]
        header = ["Model", "Task" if suite == "deployed" else "Repository"]
        lines += ["", *format_table([*header, *(column.replace("/", " ") for column in columns)], cells)]
    remaining: dict[tuple[str, str, str], list[str]] = {}
    for name, row in rows.items():
        if "remains" in row:
            model, _, configuration = name.partition("/")
            remaining.setdefault((model, f"`{row['line']}`" if row["line"] else "not found", row["cause"]), []).append(
                configuration
            )
    cells = [
        [model, ", ".join(configuration), line, cause] for (model, line, cause), configuration in remaining.items()
    ]
    lines += ["", *format_table(["Still broken", "On", "Line", "Cause"], cells)] if cells else []
    rule_counts = Counter(
        rule for row in rows.values() if "remains" not in row for rule in {e.split()[0] for e in row.get("edits", ())}
    )
    return [
        *lines,
        "",
        f"Pairs that each rule helped to fix: {', '.join(f'`{r}` {n}' for r, n in rule_counts.most_common())}.",
    ]


def _format_cell(row: Row | None) -> str:
    if row is None:
        return "-"
    if not _is_passing(row["after"]):
        return "**broken**"
    return "ok" if _is_passing(row["before"]) else "setting" if row["settings"] else "repaired"


def main() -> None:
    parser = create_parser(__doc__, None)
    parser.add_argument("suite", choices=["blockers", *MODELS])
    parser.add_argument("--budget", type=float, default=_BUDGET_SECONDS, help="seconds for the search of one pair")
    parser.add_argument("--timeout", type=float, default=_TIMEOUT, help="seconds for one compile")
    arguments = parser.parse_args()
    section = f"repaired_{arguments.suite}" + "_on_cpu" * arguments.cpu
    arguments.output = arguments.output or HERE / f"{section}.json"
    results = BenchmarkResults(arguments)
    if arguments.render:
        publish_results(section, render_results(results, arguments.suite))
        return
    measure = partial(
        measure_repair, suite=arguments.suite, cpu=arguments.cpu, seconds=arguments.budget, timeout=arguments.timeout
    )
    preload = (*ONNX_IMPORTS, *(PRELOAD if arguments.suite == "deployed" else ()))
    results.measure_rows(
        list_row_names(arguments.suite), measure, _format_row, preload, lambda batch: batch.workers + 1
    )
    print("\n".join(summarize_rows(results.rows, arguments.suite)))


if __name__ == "__main__":
    with exit_on_error():
        main()
