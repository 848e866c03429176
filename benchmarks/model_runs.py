"""What the benchmarks on real models share: options, a time budget, a resumable results file and a docs table."""

import argparse
import fnmatch
import importlib.metadata
import importlib.util
import json
import os
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from trt_codemod.core.errors import CodemodError
from trt_codemod.files.atomic_write import write_file_atomically
from trt_codemod.verifier.diagnosis.records import Diagnosis
from trt_codemod.verifier.process.executor import Batch
from trt_codemod.verifier.protocol.jobs import Location, Outcome

Row = dict[str, Any]

HERE = Path(__file__).resolve().parent
LIBRARIES = (
    *("diffusers", "segment_anything", "spandrel", "timm", "torch_geometric", "torchaudio", "torchvision"),
    *("transformers", "ultralytics"),
)
PRELOAD = ("timm", "transformers.modeling_utils", "transformers.modeling_layers", "transformers.generation.utils")


def create_parser(description: str | None, output: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, default=output and HERE / output, help="results already in it are kept")
    parser.add_argument("--only", action="append", metavar="GLOB", help="run only the rows that match; repeatable")
    parser.add_argument("--again", action="store_true", help="run rows that already have a result")
    parser.add_argument("--seconds", type=float, default=3600, help="stop after this long")
    parser.add_argument("--workers", type=int, help="default: one for each core")
    parser.add_argument("--cpu", action="store_true", help="only the checks that need no GPU")
    parser.add_argument("--render", action="store_true", help="run nothing; put the results into the docs")
    return parser


@contextmanager
def exit_on_error() -> Iterator[None]:
    try:
        yield
    except CodemodError as error:
        sys.exit(f"error: {error}")


def get_recipe(model: str) -> str:
    return f"{HERE / 'model_zoo.py'}:{model}"


def find_library_directory(library: str) -> Path:
    spec = importlib.util.find_spec(library)
    if spec is None or spec.origin is None:
        raise CodemodError(f"{library} is not installed")
    return Path(spec.origin).resolve().parent


class BenchmarkResults:
    """Result rows by name. Every change is written to the file immediately."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments, self._file = arguments, arguments.output
        self._start = time.monotonic()
        saved = json.loads(self._file.read_text()) if self._file.exists() else {}
        self.setting: Row = saved.get("setting", {})
        self.rows: dict[str, Row] = saved.get("rows", {})
        self._gpu_annotation: Row = {}
        """Added to each row that is measured on another GPU than the record's."""

    def _is_pending(self, name: str) -> bool:
        patterns = self._arguments.only or ["*"]
        is_selected = any(fnmatch.fnmatch(part, pattern) for pattern in patterns for part in (name, *name.split("/")))
        return is_selected and (self._arguments.again or name not in self.rows)

    @contextmanager
    def _open_batch(self, preload: Sequence[str]) -> Iterator[Batch]:
        """Kill every worker when the time budget ends."""
        with Batch(self._arguments.workers, cpu=self._arguments.cpu, reuse=True, preload=preload) as batch:
            timer = threading.Timer(self._get_remaining_seconds(), _terminate_run, [batch])
            timer.daemon = True
            timer.start()
            try:
                setting = asdict(batch.environment) | {
                    "stack": batch.environment.describe_toolchain(),
                    "libraries": _get_library_versions(),
                }
                if self.rows and _get_toolchain_key(self.setting) != _get_toolchain_key(setting):
                    raise CodemodError(
                        f"{self._file} was measured with {self.setting['stack']}; choose another --output"
                    )
                is_first_gpu = not self.rows or self.setting["gpu"] == setting["gpu"]
                self.setting, self._gpu_annotation = (
                    (setting, {}) if is_first_gpu else (self.setting, {"gpu": setting["gpu"]})
                )
                print(setting["stack"], "" if setting["forked"] else "(without forking)", flush=True)
                yield batch
            finally:
                timer.cancel()

    def measure_rows(
        self,
        names: Iterable[str],
        measure: Callable[[Batch, str], Row],
        format_row: Callable[[Row], str],
        preload: Sequence[str] = PRELOAD,
        get_thread_count: Callable[[Batch], int | None] = lambda _: None,
    ) -> None:
        """Measure each of `names` that is selected and has no result."""

        def try_measure_row(name: str) -> Row | Exception:
            try:
                return measure(batch, name)
            except Exception as error:  # An error in one row must not abort a long run.
                return error

        with self._open_batch(preload) as batch:
            pending = list(filter(self._is_pending, names))
            for name, row in batch.map_in_threads(try_measure_row, pending, get_thread_count(batch)):
                if self._get_remaining_seconds() <= 0:
                    print("The time budget is exceeded. Run the same command to resume.")
                    return
                if not isinstance(row, Exception):
                    self.rows[name] = row | self._gpu_annotation
                    self._write_file()
                text = f"NOT RUN: {row!r}" if isinstance(row, Exception) else format_row(row)
                print(f"[{time.monotonic() - self._start:3.0f} s] {name}: {text}", flush=True)

    def _get_remaining_seconds(self) -> float:
        return float(self._arguments.seconds) - (time.monotonic() - self._start)

    def _write_file(self) -> None:
        text = json.dumps({"setting": self.setting, "rows": dict(sorted(self.rows.items()))}, indent=1)
        write_file_atomically(self._file, f"{text}\n".encode())

    def describe_environment(self, *, libraries: bool = True) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.setting["libraries"].items())
        others = Counter(row["gpu"] for row in self.rows.values() if "gpu" in row)
        other_gpus = "".join(f" {count} of {len(self.rows)} rows ran on an {gpu}." for gpu, count in others.items())
        return f"Measured with {self.setting['stack']}{f'; {versions}' * libraries}.{other_gpus}"


def _get_toolchain_key(setting: Row) -> list[object]:
    return [setting["torch"], setting["torch_tensorrt"], setting["tensorrt"], setting["rtx"], bool(setting["gpu"])]


def _terminate_run(batch: Batch) -> None:
    batch.pool.close()
    # A thread that is still analysing source cannot be interrupted. Every finished row is in the file.
    time.sleep(3)
    os._exit(0)


def _get_library_versions() -> dict[str, str]:
    versions = {}
    for name in LIBRARIES:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


def relativize_paths(text: object) -> str:
    """Make paths relative to the library's directory, so that results do not depend on where it is installed."""
    installed = re.sub(r"[^\s\"'`]*/(?:site|dist)-packages/", "", str(text))
    if clones := os.environ.get("REPOSITORIES"):
        installed = installed.replace(f"{Path(clones).resolve()}/", "")
    return re.sub(rf"(?<![\w.])/[^\s\"']*/((?:{'|'.join(LIBRARIES)}|torch|benchmarks|samples)/)", r"\1", installed)


def format_location(location: Location | None) -> str | None:
    return relativize_paths(location) if location else None


def serialize_outcome(outcome: Outcome) -> Row:
    row = {name: value for name, value in outcome.to_json().items() if name not in ("detail", "frames", "saved")}
    row = {name: float(f"{value:.4g}") if isinstance(value, float) else value for name, value in row.items()}
    left = sorted({f"{op.name} {format_location(op.location) or ''}".strip() for op in outcome.left})
    return row | {"left": left, "message": relativize_paths(outcome.message)}


def serialize_diagnosis(diagnosis: Diagnosis) -> Row:
    names = ("fault", "code", "operator", "within", "rule", "advice", "cause", "compiles")
    return {"location": format_location(diagnosis.location)} | {name: getattr(diagnosis, name) for name in names}


def format_table(header: list[str], rows: Iterable[Iterable[object]]) -> list[str]:
    lines = [header, ["---"] * len(header), *rows]
    return ["| " + " | ".join(str(cell).replace("|", "\\|") for cell in line) + " |" for line in lines]


def publish_results(name: str, lines: list[str]) -> None:
    """Write `lines` to docs/results/`name`.md."""
    title = name.replace("_", " ").capitalize()
    notice = "Generated by the benchmark's `--render`. [Benchmarks](../benchmarks.md) gives the method."
    (HERE.parent / "docs" / "results" / f"{name}.md").write_text("\n".join([f"# {title}", "", notice, "", *lines, ""]))
