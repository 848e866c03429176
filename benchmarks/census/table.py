"""Converts results into the bundled table, and into the full record of every failed sample."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from census.cases import Case
from census.results import CaseKey, CaseResult, ResultLog
from census.sampling import SampledOperator

ROUTES = ("dynamo", "onnx", "onnx-dynamo")
SIZES = ("fixed", "batch", "image", "all")

Failures = dict[str, dict[str, str]]
"""For each call of an operator, the error by route and kind of sizes."""


def collect_results(operator: SampledOperator, route: str, sizes: str, log: ResultLog) -> dict[str, CaseResult]:
    """Return the results by call. A call that passes with all axes dynamic was not built again with fewer."""
    results = {}
    for case in operator.cases:
        key = CaseKey(operator.name, case.format_arguments(), route, sizes)
        if key in log:
            results[key.call] = log[key]
        elif sizes in case.larger_inputs and log.has_passed(key._replace(sizes="all")):
            results[key.call] = CaseResult("ok")
    return results


def summarise_results(results: Sequence[CaseResult]) -> str:
    """Return `mixed` if only some samples pass. If all fail, return the status of the first."""
    failures = [result.status for result in results if result.status != "ok"]
    return "ok" if not failures else failures[0] if len(failures) == len(results) else "mixed"


def build_row(operator: SampledOperator, calls: int, log: ResultLog) -> dict[str, Any]:
    """The row has a status for each kind of sizes and each route. None is a missing or incomplete measurement."""
    row: dict[str, Any] = {"spellings": operator.import_paths, "when": operator.conditions, "calls": calls}
    sample_count = len({case.format_arguments() for case in operator.cases})
    for sizes in SIZES:
        measured = [list(collect_results(operator, route, sizes, log).values()) for route in ROUTES]
        if sizes == "fixed":
            measured = [results if len(results) == sample_count else [] for results in measured]
        if any(measured):
            row[sizes] = [summarise_results(results) if results else None for results in measured]
    return row


def collect_failures(operator: SampledOperator, log: ResultLog) -> Failures:
    by_call: Failures = {case.format_arguments(): {} for case in operator.cases}
    for route in ROUTES:
        for sizes in SIZES:
            for call, result in collect_results(operator, route, sizes, log).items():
                if result.status != "ok":
                    by_call[call][f"{route}, {sizes}"] = f"{result.status}: {result.detail}"
    return by_call


def merge_gpu_results(rows: dict[str, Any], details: dict[str, Failures], gpu: ResultLog) -> None:
    """Update `rows` and `details` with the results of running the engines."""
    for key, result in gpu.items():
        row, calls, column = rows[key.operator], details[key.operator], f"{key.route}, fixed"
        if result.status != "ok":
            calls[key.call][column] = f"{result.status}: on the GPU, {result.detail}"
        statuses = [call_failures.get(column, "ok").partition(":")[0] for call_failures in calls.values()]
        row["fixed"][ROUTES.index(key.route)], row["gpu"] = summarise_results(list(map(CaseResult, statuses))), True
        if result.status != "ok":
            row["gpu_failures"] = sorted({*row.get("gpu_failures", ()), key.route})


def read_rows(path: Path, toolchain: Mapping[str, str]) -> dict[str, Any]:
    """Return the rows in `path`, which must have been measured with the versions in `toolchain`."""
    document = json.loads(path.read_text()) if path.exists() else {"stack": toolchain, "operators": {}}
    if document["stack"] != toolchain:
        raise SystemExit(f"{path} was measured with {document['stack']}, not {toolchain}. Run again without --only.")
    return dict(document["operators"])


def write_rows(path: Path, header: Mapping[str, Any], rows: Mapping[str, Any]) -> None:
    """Write one operator per line, so that a new measurement produces a readable diff."""
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(row)}" for name, row in rows.items())
    path.write_text(f'{json.dumps(header)[:-1]}, "operators": {{\n{lines}\n}}}}\n')


def add_replacements(
    path: Path, environment: str, named_cases: Sequence[tuple[str, Case]], log: ResultLog
) -> list[str]:
    """Record the code's digest and each route's status under `environment`. Return the unmeasured operators."""
    rows, unmeasured = json.loads(path.read_text())["operators"] if path.exists() else {}, []
    for name in dict.fromkeys(name for name, _ in named_cases):
        operator, _, digest = name.rpartition(" ")
        keys = [
            [
                CaseKey(name, case.format_arguments(), route, "fixed")
                for case_name, case in named_cases
                if case_name == name
            ]
            for route in ROUTES
        ]
        if all(key in log for on_route in keys for key in on_route):
            statuses = [summarise_results([log[key] for key in on_route]) for on_route in keys]
            rows.setdefault(operator, {})[environment] = {"digest": digest, "statuses": statuses}
        elif rows.get(operator, {}).get(environment, {}).get("digest") != digest:
            unmeasured.append(operator)
    write_rows(path, {"routes": ROUTES}, rows)
    return unmeasured
