"""Counts the findings of an error or a wrong result on real models that are right as they come.

A row is named MODEL/MODE. The mode is `varying` (fp32, sizes vary) or `fp16` (one size). The models are those of
deployed_models.py in a seeded order, and take the three routes in turn. A run needs a GPU and only records which are
right. `--render` needs none: it runs `check` on the lines that those models execute.
"""

import random
from itertools import cycle

from model_runs import (
    PRELOAD,
    BenchmarkResults,
    Row,
    create_parser,
    exit_on_error,
    find_library_directory,
    format_table,
    publish_results,
    relativize_paths,
)
from repairs import MODELS, ROUTES, list_models

import trt_codemod
from trt_codemod.core.findings import Finding
from trt_codemod.core.routes import ROUTE_TARGETS
from trt_codemod.verifier.process.executor import ONNX_IMPORTS, Batch
from trt_codemod.verifier.protocol.jobs import Job

_MODEL_NAMES, _RECIPES = list(list_models("deployed")), MODELS["deployed"]
_ORDER = random.Random(0).sample(_MODEL_NAMES, len(_MODEL_NAMES))
_ROUTE = dict(zip(_ORDER, cycle(ROUTES), strict=False))
_MODES = ("varying", "fp16")
_MODELS_PER_MODE = 10
_LIBRARIES = ("diffusers", "spandrel", "timm", "torch_geometric", "torchaudio", "torchvision", "transformers")


def _create_job(name: str) -> Job:
    model, _, mode = name.partition("/")
    recipe, precision = (f"{_RECIPES}:{model}.fixed", "fp16") if mode == "fp16" else (f"{_RECIPES}:{model}", "fp32")
    return Job(recipe, _ROUTE[model], precision=precision, latency=False, timeout=90)


def measure_model(batch: Batch, name: str) -> Row:
    job = _create_job(name)
    outcome = batch.compile_job(job)
    executed_files = sorted(
        path
        for path in map(relativize_paths, batch.get_reference(job).executed_lines)
        if path.partition("/")[0] in _LIBRARIES
    )
    return {
        "route": job.route,
        "status": outcome.status,
        "message": relativize_paths(outcome.message)[:160],
        "files": executed_files,
    }


def select_counted_rows(rows: dict[str, Row]) -> list[str]:
    """Return the first ten passing rows of each mode. No model counts twice."""
    selected: dict[str, str] = {}
    for mode in _MODES:
        passing = [
            candidate
            for candidate in _ORDER
            if candidate not in selected and rows.get(f"{candidate}/{mode}", {}).get("status") == "right"
        ]
        selected |= {model: f"{model}/{mode}" for model in passing[:_MODELS_PER_MODE]}
    return list(selected.values())


def collect_findings(name: str, row: Row) -> list[Finding]:
    job = _create_job(name)
    files = [
        find_library_directory(library) / rest for library, _, rest in (path.partition("/") for path in row["files"])
    ]
    report = trt_codemod.check(
        [file for file in files if file.exists()],
        target=ROUTE_TARGETS[job.route],
        dynamic=name.endswith("varying"),
        precision=job.precision,
        recipe=job.recipe,
        only_executed=True,
    )
    return [finding for finding in report.findings if finding.effect != "fallback"]


def render_results(results: BenchmarkResults) -> list[str]:
    findings_by_row = {name: collect_findings(name, results.rows[name]) for name in select_counted_rows(results.rows)}

    def format_rules(name: str, depends: bool) -> str:
        return ", ".join(
            sorted({f"`{finding.rule}`" for finding in findings_by_row[name] if finding.depends_on_values == depends})
        )

    cells = [
        [*name.split("/"), results.rows[name]["route"], format_rules(name, False), format_rules(name, True)]
        for name in findings_by_row
    ]
    certain, depending = (
        sum(bool(format_rules(name, depends)) for name in findings_by_row) for depends in (False, True)
    )
    return [
        results.describe_environment(),
        "",
        f"Of {len(findings_by_row)} models that are right, {certain} get a finding of an error or a wrong result.",
        f"Counted apart, {depending} get a finding that depends on the values.",
        "",
        *format_table(["Model", "Mode", "Route", "Findings", "Findings that depend on the values"], cells),
    ]


def main() -> None:
    arguments = create_parser(__doc__, "false_findings.json").parse_args()
    results = BenchmarkResults(arguments)
    if arguments.render:
        publish_results("false_findings", render_results(results))
        return
    names = [f"{model}/{mode}" for model in _ORDER for mode in _MODES]
    results.measure_rows(names, measure_model, "{0[status]} {0[message]}".format, (*ONNX_IMPORTS, *PRELOAD))
    print(f"{len(select_counted_rows(results.rows))} models are counted.")


if __name__ == "__main__":
    with exit_on_error():
        main()
