"""Runs PyTorch's operators on dynamo and both ONNX exporters, and writes the installed toolchain's table.

It needs TensorRT-RTX, expecttest and the source of six libraries, but no GPU. An interrupted run resumes when it is
started again. docs/census.md describes the method.
"""

import argparse
import fnmatch
import hashlib
import importlib.metadata
import json
import pickle
import warnings
from collections.abc import Sequence
from pathlib import Path

from census import stages, table
from census.calls import count_calls
from census.results import ResultLog
from census.sampling import SampledOperator, choose_operators
from census.workers import CaseRunner

ROOT = Path(__file__).parents[1]
_TOOLCHAIN_PACKAGES = ("torch", "torch-tensorrt-rtx", "tensorrt-rtx", "onnxscript", "onnxruntime")


def get_output_paths() -> tuple[Path, Path]:
    """Return the table that `check` reads and the record of failures, both named after Torch-TensorRT's release."""
    release = ".".join(importlib.metadata.version("torch-tensorrt-rtx").split(".")[:2])
    return ROOT / f"codemods/census-{release}.json", ROOT / f"benchmarks/census-{release}.json"


def load_operators(work_directory: Path) -> list[SampledOperator]:
    modules = ("cases", "sampling", "extra_cases", "torchvision_cases")
    sources = b"".join((ROOT / "benchmarks/census" / f"{module}.py").read_bytes() for module in modules)
    file = work_directory / f"samples-{hashlib.sha256(sources).hexdigest()[:12]}.pickle"
    if not file.exists():
        file.write_bytes(pickle.dumps(choose_operators()))
    operators: list[SampledOperator] = pickle.loads(file.read_bytes())
    return operators


def load_calls(work_directory: Path, libraries: Path | None, operators: Sequence[SampledOperator]) -> dict[str, int]:
    file = work_directory / "calls.json"
    if not file.exists():
        file.write_text(json.dumps(count_calls(libraries)))
    counts = json.loads(file.read_text()).values()
    return {
        operator.name: sum(library_counts.get(name, 0) for library_counts in counts for name in operator.import_paths)
        for operator in operators
    }


def record_replacements(
    operators: Sequence[SampledOperator], work_directory: Path, options: argparse.Namespace
) -> None:
    device = "cuda" if options.gpu else "cpu"
    runner, named_cases = (
        CaseRunner(ResultLog(work_directory / f"replacements-{device}.jsonl"), device),
        stages.list_replacement_cases(operators),
    )
    stages.run_tasks(stages.create_replacement_tasks(runner, named_cases), options.jobs)
    environment = (
        f"{'GPU' if options.gpu else 'CPU'}, Torch-TensorRT {importlib.metadata.version('torch-tensorrt-rtx')}"
    )
    unmeasured = table.add_replacements(
        ROOT / "benchmarks/census_replacements.json", environment, named_cases, runner.log
    )
    print(f"Unmeasured on {environment}: {', '.join(unmeasured) or 'none'}")


def record_engines(operators: Sequence[SampledOperator], work_directory: Path, jobs: int) -> None:
    table_path, record_path = get_output_paths()
    bundled, record = (json.loads(path.read_text()) for path in (table_path, record_path))
    rows, details, gpu = (
        bundled.pop("operators"),
        record.pop("operators"),
        CaseRunner(ResultLog(work_directory / "gpu.jsonl"), "cuda"),
    )
    called = sorted(
        (operator for operator in operators if rows[operator.name]["calls"]),
        key=lambda operator: -rows[operator.name]["calls"],
    )
    stages.run_tasks(stages.create_gpu_tasks(gpu, details, called), jobs, gpu)
    table.merge_gpu_results(rows, details, gpu.log)
    table.write_rows(table_path, bundled, rows)
    table.write_rows(record_path, record, details)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=ROOT / "build/census", help="the directory for partial results")
    parser.add_argument("--libraries", type=Path, help="a directory with the libraries that are not installed")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes; 0 only writes what is measured so far")
    parser.add_argument(
        "--gpu", action="store_true", help="correct the table by running the engines of called operators"
    )
    parser.add_argument("--replacements", action="store_true", help="measure the replacements instead")
    parser.add_argument("--only", metavar="PATTERN", help="measure the operators that match, and keep the other rows")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # of deprecated operators
    toolchain = {name: importlib.metadata.version(name) for name in _TOOLCHAIN_PACKAGES}
    work_directory = options.work / "-".join(toolchain.values())
    work_directory.mkdir(parents=True, exist_ok=True)
    operators = load_operators(work_directory)
    if options.only and not (operators := [op for op in operators if fnmatch.fnmatch(op.name, options.only)]):
        parser.error(f"--only {options.only!r} matches no operator")
    if options.replacements:
        return record_replacements(operators, work_directory, options)
    if options.gpu:
        return record_engines(operators, work_directory, options.jobs)
    calls = load_calls(work_directory, options.libraries, operators)
    operators.sort(key=lambda operator: (-calls[operator.name], operator.name))
    cpu = CaseRunner(ResultLog(work_directory / "cpu.jsonl"), "cpu")
    stages.run_tasks(stages.create_static_tasks(cpu, operators), options.jobs, cpu)
    stages.run_tasks(stages.create_dynamic_tasks(cpu, operators), options.jobs)
    rows = {operator.name: table.build_row(operator, calls[operator.name], cpu.log) for operator in operators}
    failures = {operator.name: table.collect_failures(operator, cpu.log) for operator in operators}
    table_path, record_path = get_output_paths()
    if options.only:
        rows, failures = (
            table.read_rows(table_path, toolchain) | rows,
            table.read_rows(record_path, toolchain) | failures,
        )
    table.write_rows(table_path, {"stack": toolchain, "routes": table.ROUTES}, rows)
    table.write_rows(record_path, {"stack": toolchain}, failures)


if __name__ == "__main__":
    main()
