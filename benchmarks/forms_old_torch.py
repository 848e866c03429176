"""Runs every variant and every rule's sample, before and after its rewrite, on another release of torch.

PYTHON is the interpreter of an environment with that torch, and with onnxruntime if ONNX is to be tried:

uv venv --python 3.11 old && uv pip install --python old torch==1.13.1 onnx onnxruntime 'numpy<2'
python benchmarks/forms_old_torch.py old/bin/python [--only 'write-*']
"""

import fnmatch
import importlib
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click

TESTS = Path(__file__).resolve().parents[1] / "tests" / "rules"


@click.command(help=__doc__)
@click.argument("python", type=click.Path(exists=True))
@click.option("--only", multiple=True, help="Names of variants and rules, as shell patterns.")
def main(python: str, only: tuple[str, ...]) -> None:
    sys.path.insert(0, str(TESTS))
    cases = importlib.import_module("all_variants").collect_cases(
        lambda name: any(fnmatch.fnmatch(name, pattern) for pattern in only or "*")
    )
    with tempfile.TemporaryDirectory() as directory:
        results = Path(directory, "results.jsonl")
        command = [python, str(TESTS / "execution_mode_worker.py"), str(results)]
        subprocess.run(command, input=json.dumps(cases), text=True, stdout=subprocess.DEVNULL, check=True)
        outcomes = dict(map(json.loads, results.read_text().splitlines()))
    passing_counts = Counter(
        execution_mode for errors in outcomes.values() for execution_mode, error in errors.items() if error == ""
    )
    failures = [
        f"{name}, {execution_mode}: {error}"
        for name, errors in outcomes.items()
        for execution_mode, error in errors.items()
        if error
    ]
    skipped = [name for name, errors in outcomes.items() if all(error is None for error in errors.values())]
    for line in (*(f"{count:4} work: {execution_mode}" for execution_mode, count in passing_counts.items()), *failures):
        click.echo(line)
    click.echo(f"{len(outcomes)} models, {len(failures)} faults. Not run, as they need a newer torch: {skipped}")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
