"""Injects faults into real models, and counts how many the verifier detects and locates at the correct line.

A row is named KIND/MODEL/FAULT, where KIND is rewrite, compiler or correct.
"""

import ast
from dataclasses import replace
from pathlib import Path

from model_runs import (
    BenchmarkResults,
    Row,
    create_parser,
    exit_on_error,
    find_library_directory,
    format_location,
    format_table,
    get_recipe,
    publish_results,
    serialize_diagnosis,
    serialize_outcome,
)
from planted_faults import CORRECT, MISCOMPILED, PLANTED, WRONG_REWRITES, InjectedFault

from trt_codemod.config.options import Options
from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.explanation import FailureExplainer
from trt_codemod.verifier.process.executor import Batch
from trt_codemod.verifier.protocol.jobs import Job, Location
from trt_codemod.verifier.request import Request
from trt_codemod.verifier.sources.versions import build_versions_from_texts
from trt_codemod.verifier.verification import verify_request

_TIMEOUT = 90
_CORRECT = {"/".join(("correct", *case)): case for case in CORRECT}
NAMES = [*(f"compiler/{name}" for name in MISCOMPILED), *_CORRECT, *(f"rewrite/{name}" for name in WRONG_REWRITES)]
"""The slowest first."""


def inject_fault(fault: InjectedFault) -> tuple[Path, str, int]:
    """Return the file, its text with `fault` injected, and the line of the replaced text."""
    library, _, rest = fault.file.partition("/")
    path = find_library_directory(library) / rest
    text = path.read_text(encoding="utf-8")
    if fault.old not in text:
        raise CodemodError(f"this version of {fault.file} lacks the text to replace")
    return path, text.replace(fault.old, fault.new, 1), text[: text.index(fault.old)].count("\n") + 1


def add_no_op_edits(text: str, excluded_line: int = 0) -> str:
    """Rewrite every other one-line assignment to an equivalent. With one edit, the diff would reveal the line."""
    lines = text.split("\n")
    functions = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    assignments = {node.lineno: node for f in functions for node in ast.walk(f) if isinstance(node, ast.Assign)}
    for number, node in sorted(assignments.items())[::2]:
        line, value = lines[number - 1], node.value
        if node.end_lineno == number != excluded_line and line.isascii():
            start, end = value.col_offset, value.end_col_offset
            lines[number - 1] = f"{line[:start]}(({line[start:end]}),)[0]{line[end:]}"
    return "\n".join(lines)


def _measure_wrong_rewrite(batch: Batch, fault: InjectedFault) -> Row:
    path, text, line = inject_fault(fault)
    job, versions = (
        Job(get_recipe(fault.model), latency=False, timeout=_TIMEOUT),
        build_versions_from_texts({path: add_no_op_edits(text, line)}),
    )
    report = verify_request(batch, Request(job, versions, Options(targets=())))
    # The same fault, compared as a compiled model is: within the tolerance, not exactly.
    within_tolerance = batch.compile_job(replace(job, route=fault.route, sources={path: text}))
    return {
        "caught": bool(report.eager_fault),
        "located": report.eager_location == Location(str(path), line),
        "planted": format_location(Location(str(path), line)),
        "named": format_location(report.eager_location),
        "message": report.eager_fault,
        "edits": report.edits,
        "within_tolerance": serialize_outcome(within_tolerance),
    }


def _measure_miscompilation(batch: Batch, fault: InjectedFault) -> Row:
    path, text, _ = inject_fault(fault)
    injected = Location(str(path), text[: text.index(PLANTED)].count("\n") + 1)
    # Some of the injected lines use `torch`, which not every file imports.
    sources = {path: text.replace("\nfrom torch import nn", "\nimport torch; from torch import nn", 1)}
    job = Job(
        get_recipe(fault.model), fault.route, sources, sources, fold_batch_norm=True, latency=False, timeout=_TIMEOUT
    )
    outcome = batch.compile_job(job)
    diagnosis = FailureExplainer(batch).explain_failure(job, outcome, rewritten=True) if outcome.failed else None
    return {
        "caught": outcome.failed,
        "located": diagnosis is not None and diagnosis.location == injected,
        "planted": format_location(injected),
        "named": diagnosis and format_location(diagnosis.location),
        "message": outcome.message,
        "outcome": serialize_outcome(outcome),
        "blame": diagnosis and serialize_diagnosis(diagnosis),
    }


def _measure_correct_rewrite(batch: Batch, name: str) -> Row:
    model, route, precision = _CORRECT[name]
    job = Job(get_recipe(model), route, precision=precision, latency=False, timeout=_TIMEOUT)
    job = replace(job, fold_batch_norm=route in ("script", "trace"))
    files = [
        Path(path)
        for path in batch.get_reference(job).executed_lines
        if "/model" in path and "/benchmarks/" not in path
    ]
    eager = batch.compare_eager_outputs(
        replace(job, sources={path: add_no_op_edits(path.read_text(encoding="utf-8")) for path in files})
    )
    outcome = batch.compile_job(job)
    # Correct source can still get a wrong engine. The line helps to tell that from a false alarm.
    diagnosis = (
        FailureExplainer(batch).explain_failure(job, outcome, rewritten=False) if outcome.status == "wrong" else None
    )
    return {
        "blame": diagnosis and serialize_diagnosis(diagnosis),
        "alarm": not eager.is_equal or outcome.status == "wrong",
        "message": eager.message or outcome.message,
        "outcome": serialize_outcome(outcome),
    }


def measure_case(batch: Batch, name: str) -> Row:
    kind, _, fault = name.partition("/")
    if kind == "correct":
        return _measure_correct_rewrite(batch, name)
    return (
        _measure_wrong_rewrite(batch, WRONG_REWRITES[fault])
        if kind == "rewrite"
        else _measure_miscompilation(batch, MISCOMPILED[fault])
    )


def _format_location(row: Row) -> str:
    diagnosis = row.get("blame") or {}
    return (
        f"at `{diagnosis['location']}`: `{diagnosis['code']}` {diagnosis['operator']}"
        if diagnosis.get("location")
        else ""
    )


def _format_row(row: Row) -> str:
    outcome = row.get("outcome") or row["within_tolerance"]
    compared = (
        f"{outcome['status']}, error {outcome['error']}, noise {outcome['noise']}, allowed {outcome['tolerance']}"
    )
    if "alarm" in row:
        return f"{'ALARM' if row['alarm'] else 'no alarm'}; {compared} {row['message'][:120]} {_format_location(row)}"
    verdict = "located" if row["located"] else f"NAMED {row['named']} FOR {row['planted']}"
    return f"{verdict if row['caught'] else 'MISSED'}; {compared}"


def summarize_rows(rows: dict[str, Row]) -> list[str]:
    rewrites, compiles, correct = (
        [r for n, r in rows.items() if n.startswith(k)] for k in ("rewrite", "compiler", "correct")
    )
    counts = [
        [label, len(part), sum(row["caught"] for row in part), sum(row["located"] for row in part)]
        for label, part in (("Wrong rewrites", rewrites), ("Forms that a route miscompiles", compiles))
    ]
    loose_count = sum(row["within_tolerance"]["status"] in ("wrong", "error") for row in rewrites)
    compared = [row for row in correct if row["outcome"]["status"] in ("right", "wrong", "checked")]
    return [
        *format_table(["Kind", "Planted", "Caught", "Located to the line"], counts),
        "",
        f"Judged within the tolerance in place of exactly, {loose_count} of the {len(rewrites)} wrong rewrites "
        "are caught.",
        f"Alarms: {sum(row['alarm'] for row in correct)} in {len(compared)} runs of correct models.",
    ]


def render_results(results: BenchmarkResults) -> list[str]:
    misses = []
    for name, row in results.rows.items():
        if row.get("alarm") or ("alarm" in row and row["outcome"]["status"] not in ("right", "checked")):
            misses.append(
                [f"`{name}`", f"{'alarm' if row['alarm'] else 'not judged'}: {row['message']} {_format_location(row)}"]
            )
        elif "located" in row and not row["located"]:
            description = f"planted at `{row['planted']}`; named " + (
                f"`{row['named']}`" if row["named"] else "no line"
            )
            misses.append([f"`{name}`", description if row["caught"] else "not caught"])
        elif "within_tolerance" in row and row["within_tolerance"]["status"] in ("right", "checked"):
            misses.append([f"`{name}`", "caught by the exact comparison only"])
    lines = [results.describe_environment(), "", *summarize_rows(results.rows)]
    return [*lines, "", *format_table(["Exception", "What happened"], misses)] if misses else lines


def main() -> None:
    arguments = create_parser(__doc__, "planted.json").parse_args()
    results = BenchmarkResults(arguments)
    if arguments.render:
        publish_results("planted", render_results(results))
        return
    results.measure_rows(NAMES, measure_case, _format_row)
    print("\n".join(summarize_rows(results.rows)))


if __name__ == "__main__":
    with exit_on_error():
        main()
