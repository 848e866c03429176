"""Compiles each variant and `fix_` trap in tests/rules before and after its rewrite, on all routes. Needs a GPU.

The results go into benchmarks/forms.json. Only what is stale is compiled: a variant whose fix has changed keeps the
results of its original. `--merge` takes over the current results of a record that was written on another machine.

python benchmarks/forms.py [--only 'write-*'] [--again] [--list] [--output FILE] [--merge FILE]
"""

import fnmatch
import importlib
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from trt_codemod.analysis.syntax.digest import compute_code_digest
from trt_codemod.core.routes import ROUTES, TARGETS, Route, get_target_routes
from trt_codemod.profiles.model import RouteResult
from trt_codemod.verifier.process.executor import ONNX_IMPORTS, Batch
from trt_codemod.verifier.protocol.jobs import Job, Outcome

HERE = Path(__file__).resolve().parent
RECORD = HERE / "forms.json"
SIDES = ("before", "after")


class VariantResults:
    """The results that are current for the variants and their rewrites."""

    def __init__(self, variants: dict[str, tuple[str, str]]) -> None:
        self.toolchain = ""
        self._digests = {name: [compute_code_digest(text) for text in texts] for name, texts in variants.items()}
        self.results: dict[tuple[str, str], list[str]] = {}
        """By variant and side, the status on each route."""
        self.gpus: dict[str, str] = {}
        """The GPU of each variant that was measured on another GPU than the record's."""

    def read_results(self, path: Path) -> None:
        saved = json.loads(path.read_text())
        self.require_toolchain(saved["stack"], str(path))
        for name, row in saved["forms"].items():
            for side, measured, current in zip(SIDES, row["digests"], self._digests.get(name, ()), strict=False):
                if measured == current and side in row:
                    self.add_result(name, side, row[side], row.get("gpu") or _get_gpu_name(saved["stack"]))

    def add_result(self, name: str, side: str, statuses: list[str], gpu: str) -> None:
        self.results[name, side] = statuses
        if gpu == _get_gpu_name(self.toolchain):
            self.gpus.pop(name, None)
        else:
            self.gpus[name] = gpu

    def require_toolchain(self, toolchain: str, source: str) -> None:
        if not self.results:
            self.toolchain = toolchain
        if toolchain.removesuffix(_get_gpu_name(toolchain)) != self.toolchain.removesuffix(
            _get_gpu_name(self.toolchain)
        ):
            raise click.ClickException(f"{source} has {toolchain}, but the other results are from {self.toolchain}")

    def write_results(self, path: Path) -> None:
        """Write one variant per line, so that a diff shows which changed."""
        rows: dict[str, Any] = {}
        for name, side in sorted(self.results, key=lambda key: (key[0], SIDES.index(key[1]))):
            rows.setdefault(name, {"digests": self._digests[name]})[side] = self.results[name, side]
        for name, gpu in self.gpus.items():
            rows[name]["gpu"] = gpu
        lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(row)}" for name, row in rows.items())
        path.write_text(
            f'{{"stack": {json.dumps(self.toolchain)}, "routes": {json.dumps(ROUTES)}, "forms": {{\n{lines}\n}}}}\n'
        )


def _get_gpu_name(toolchain: str) -> str:
    return toolchain.rpartition(", ")[2]


def build_versions() -> dict[str, tuple[str, str]]:
    sys.path.insert(0, str(HERE.parent / "tests" / "rules"))
    sources: dict[str, tuple[str, str]] = importlib.import_module("all_variants").collect_source_pairs()
    return sources


def get_routes(name: str) -> list[Route]:
    """Return the routes of the targets that the variant's fix is written for."""
    return get_target_routes(importlib.import_module("all_variants").TARGETS.get(name, TARGETS))


def format_status(outcome: Outcome | None) -> str:
    if outcome is None:
        return "skipped"
    return RouteResult(outcome.status, outcome.engines, tuple(operator.name for operator in outcome.left)).label


def measure_variants(
    batch: Batch, texts: dict[tuple[str, str], str]
) -> Iterator[tuple[tuple[str, str], dict[str, Outcome]]]:
    """Yield the outcomes by route of each side of a variant, as soon as they are complete."""
    with tempfile.TemporaryDirectory() as directory:
        jobs = []
        for (name, side), text in texts.items():
            path = Path(directory, f"{name}.py")
            path.write_text(text)
            jobs += [
                Job(str(path), route, {path: text}, label=side, latency=False, timeout=60) for route in get_routes(name)
            ]
        completed: dict[tuple[str, str], dict[str, Outcome]] = {}
        for job, outcome in batch.run_jobs(jobs):
            outcomes = completed.setdefault(key := (Path(job.recipe).stem, job.label), {})
            outcomes[job.route] = outcome
            if len(outcomes) == len(get_routes(key[0])):
                yield key, outcomes


@click.command(help=__doc__)
@click.option("--only", multiple=True, help="Names to run, as shell patterns.")
@click.option("--again", is_flag=True, help="Also run the variants that have a result.")
@click.option("--list", "list_only", is_flag=True, help="List the unmeasured variants; compile and write nothing.")
@click.option("--output", type=click.Path(path_type=Path), default=RECORD, help="Where the whole record is written.")
@click.option(
    "--merge", type=click.Path(exists=True, path_type=Path), multiple=True, help="Add these; compile nothing."
)
def main(only: tuple[str, ...], again: bool, list_only: bool, output: Path, merge: tuple[Path, ...]) -> None:
    variants = build_versions()
    record = VariantResults(variants)
    for path in (output if output.exists() else RECORD, *merge):
        record.read_results(path)
    stale = {
        (name, side): text
        for name, texts in variants.items()
        if any(fnmatch.fnmatch(name, pattern) for pattern in only or ["*"])
        for side, text in zip(SIDES, texts, strict=True)
        if again or (name, side) not in record.results
    }
    if list_only or merge or not stale:
        if not list_only:
            record.write_results(output)
        click.echo(f"Unmeasured: {', '.join(dict.fromkeys(name for name, _ in stale)) or 'none'}")
        return
    with Batch(reuse=True, preload=ONNX_IMPORTS) as batch:
        if not batch.environment.gpu:
            raise click.ClickException("there is no GPU")
        record.require_toolchain(batch.environment.describe_toolchain(), "this machine")
        for (name, side), outcomes in measure_variants(batch, stale):
            record.add_result(
                name, side, [format_status(outcomes.get(route)) for route in ROUTES], batch.environment.gpu
            )
            record.write_results(output)
            click.echo(f"{name}, {side}: {', '.join(record.results[name, side])}")
            for route, outcome in outcomes.items():
                if outcome.failed and side == "after":
                    click.echo(f"    {route}: {outcome.message[:300]}")


if __name__ == "__main__":
    main()
