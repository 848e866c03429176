"""Measures the patch that `apply` makes of real packages: its size, and what ruff says before and after.

    python benchmarks/patch_size.py [sam] [sam-export] [ultralytics] [--keep DIRECTORY]

Each package is copied into a project whose ruff configuration selects E, F and I at 120 columns. A line that a fix
rewrites counts as added, as it does in `git diff --stat`. The packages are read and never imported.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from trt_codemod.files.unified_diff import build_file_patch

CONFIGURATION = '[tool.ruff]\nline-length = 120\n\n[tool.ruff.lint]\nselect = ["E", "F", "I"]\n'


class PatchCase(NamedTuple):
    package: str
    options: tuple[str, ...]
    max_lines: int


ROWS = {
    "sam": PatchCase("segment_anything", (), 120),
    "sam-export": PatchCase("segment_anything", ("--target", "dynamo,onnx"), 35),
    "ultralytics": PatchCase(
        "ultralytics", ("--target", "dynamo,onnx", "--helper-module", "ultralytics._tensorrt"), 200
    ),
}


def run_command(project: Path, *command: str, codes: tuple[int, ...] = (0, 1)) -> bytes:
    result = subprocess.run([sys.executable, "-m", *command], cwd=project, capture_output=True, check=False)
    if result.returncode not in codes:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr.decode(errors='replace')}")
    return result.stdout


def count_lint_findings(project: Path) -> Counter[str]:
    findings = json.loads(run_command(project, "ruff", "check", "--no-cache", "--output-format", "json"))
    return Counter(finding["code"] for finding in findings)


def count_unformatted_files(project: Path) -> int:
    patch = run_command(project, "ruff", "format", "--no-cache", "--diff")
    return sum(line.startswith(b"+++ ") for line in patch.splitlines())


def read_contents(project: Path) -> dict[str, bytes]:
    return {path.relative_to(project).as_posix(): path.read_bytes() for path in sorted(project.rglob("*.py"))}


def measure_patch(row: PatchCase, project: Path) -> list[object]:
    spec = importlib.util.find_spec(row.package)
    if spec is None or spec.origin is None:
        sys.exit(f"{row.package} is not installed; install the `test` and `bench` extras")
    shutil.rmtree(project, ignore_errors=True)
    shutil.copytree(Path(spec.origin).parent, project / row.package, ignore=shutil.ignore_patterns("__pycache__"))
    (project / "pyproject.toml").write_text(CONFIGURATION)
    before, findings, unformatted = (
        read_contents(project),
        count_lint_findings(project),
        count_unformatted_files(project),
    )
    run_command(project, "trt_codemod", "apply", *row.options, row.package, codes=(0,))
    patches = [build_file_patch(name, before.get(name, b""), data) for name, data in read_contents(project).items()]
    (project / "apply.patch").write_bytes(b"".join(patches))
    signs = Counter(line[:1] for patch in patches for line in patch.split(b"\n")[2:])
    after = count_lint_findings(project)
    new = ", ".join(f"{count} {code}" for code, count in (after - findings).items())
    return [
        " ".join([row.package, *(f"`{' '.join(row.options)}`",) * bool(row.options)]),
        sum(map(bool, patches)),
        signs[b"+"],
        row.max_lines,
        signs[b"-"],
        f"{findings.total()} to {after.total()}" + (f" (new: {new})" if new else ""),
        f"{unformatted} to {count_unformatted_files(project)}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; default: all")
    parser.add_argument(
        "--keep", type=Path, metavar="DIRECTORY", help="keep each project, with apply.patch, in DIRECTORY/ROW"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"unknown row {min(unknown)!r}")
    print("| Package | Files changed | Lines added | Target | Lines removed | ruff findings | Unformatted files |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as temporary:
        for name in arguments.rows or ROWS:
            cells = measure_patch(ROWS[name], (arguments.keep or Path(temporary)) / name)
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
