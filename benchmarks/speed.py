"""Times trt-codemod and its peers on real packages, as CPU time against `ast.parse` of the same files.

Needs the `bench` extra and timm. Every run is a fresh process on a fresh copy, with a cache of its own.
It runs on Linux and macOS.
"""

import argparse
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

PACKAGES = ("timm", "kornia", "ultralytics", "transformers")
PARTS = ("hook", "clean", "growth")
EDITED_FILES = (
    "models/llama/modeling_llama.py",
    "models/bert/modeling_bert.py",
    "models/swin/modeling_swin.py",
    "models/whisper/modeling_whisper.py",
)
PARSE = """
import ast, sys
for name in sys.argv[1:]:
    with open(name, "rb") as file:
        ast.parse(file.read())
"""
BLOCK = """

class Block{0}(nn.Module):
    def forward(self, x):
        n = x.size(1) % {0}
        y = x.clone()
        y[:, :2] = 0
        return y * n
"""
CLEAN = "from torch import nn\n\n\nclass Block(nn.Module):\n    def forward(self, x):\n        return x + 1\n"


@dataclass(frozen=True)
class Cost:
    cpu: float
    """Seconds, child processes included."""
    wall: float
    megabytes: float
    """The peak of the largest process."""


def find_executable(name: str) -> str:
    executable = shutil.which(name, path=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    return executable or sys.exit(f"{name} is not installed")


def list_python_files(directory: Path) -> list[str]:
    return sorted(map(str, directory.rglob("*.py")))


def build_command(name: str, target: Path) -> list[str]:
    """`name` is `ast.parse`, `pyupgrade`, or the arguments of trt-codemod."""
    files = list_python_files(target) if target.is_dir() else [str(target)]
    if name == "ast.parse":
        return [sys.executable, "-c", PARSE, *files]
    if name == "pyupgrade":
        return [find_executable("pyupgrade"), "--py310-plus", *files]
    return [find_executable("trt-codemod"), *name.split(), str(target)]


@contextmanager
def copy_into_repository(original: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        Path(temporary_directory, "repository", ".git").mkdir(parents=True)
        copy = Path(temporary_directory, "repository", original.name)
        yield Path(shutil.copytree(original, copy, ignore=shutil.ignore_patterns("*.pyc")))


def measure_command(name: str, copy: Path, file: str = "") -> Cost:
    environment = os.environ | dict.fromkeys(("XDG_CACHE_HOME", "HOME"), str(copy.parents[1]))
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        command = build_command(name, copy / file)
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, cwd=copy.parent, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        message = errors.read().decode(errors="replace")
    # 1 means findings or edits. A run that failed early must not pass as a fast one.
    if process.returncode not in (0, 1) or "Traceback" in message:
        sys.exit(f"{name} failed with exit code {process.returncode}:\n{message[-2000:]}")
    unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / unit)


def measure_cold_runs(original: Path, names: list[str]) -> dict[str, Cost]:
    """Measure each command with an empty cache. `check` is also measured a second time, on the unchanged tree."""
    costs = {}
    for name in names:
        with copy_into_repository(original) as copy:
            costs[name] = measure_command(name, copy)
            if name == "check":
                costs["check, unchanged"] = measure_command(name, copy)
    return costs


def measure_edited_file(copy: Path, file: str) -> dict[str, Cost]:
    """Measure the pre-commit hook: `file` has a new last line, and the cache is warm."""
    text = (copy / file).read_text() + "\nEDITED = 1\n"
    costs = {}
    for name in ("pyupgrade", "check"):
        (copy / file).write_text(text)
        costs[name] = measure_command(name, copy, file)
    return costs


def measure_median(measure_round: Callable[[], dict[str, Cost]], repeat: int) -> dict[str, Cost]:
    """The commands are interleaved, so that a load spike does not affect only one of them."""
    rounds = [measure_round() for _ in range(repeat)]
    return {
        name: sorted((round_costs[name] for round_costs in rounds), key=lambda cost: cost.cpu)[repeat // 2]
        for name in rounds[0]
    }


def describe_directory(directory: Path) -> str:
    files = list_python_files(directory)
    return f"{sum(len(Path(name).read_bytes().splitlines()) for name in files):,} lines in {len(files):,} .py"


def print_costs(title: str, costs: dict[str, Cost]) -> None:
    first = next(iter(costs))
    print(f"\n{title}\n\n| | CPU s | times {first} | wall s | peak MB |\n|---|---|---|---|---|")
    for name, cost in costs.items():
        ratio = cost.cpu / costs[first].cpu
        print(f"| {name} | {cost.cpu:.3f} | {ratio:.2f} | {cost.wall:.3f} | {cost.megabytes:.0f} |", flush=True)


def print_scaling_table(title: str, small: Path, large: Path, repeat: int) -> None:
    names = ["check -j1", "apply -j1"]
    before, after = (
        measure_median(partial(measure_cold_runs, directory, names), repeat) for directory in (small, large)
    )
    print(
        f"\n{title} (to {describe_directory(large)})\n\n| | CPU s | growth | peak MB | growth |\n|---|---|---|---|---|"
    )
    for name in names:
        old, new = before[name], after[name]
        print(
            f"| {name} | {old.cpu:.2f} to {new.cpu:.2f} | {new.cpu / old.cpu:.1f} "
            f"| {old.megabytes:.0f} to {new.megabytes:.0f} | {new.megabytes / old.megabytes:.1f} |",
            flush=True,
        )


def write_model_file(directory: Path, text: str) -> Path:
    directory.mkdir()
    (directory / "model.py").write_text(text)
    return directory


def generate_classes(count: int) -> str:
    return "from torch import nn\n" + "".join(BLOCK.format(number + 2) for number in range(count))


def generate_branches(count: int) -> str:
    """One function, whose `if` blocks each bind a name of their own."""
    tests = "".join(f"        if x.size(0) > {n}:\n            y{n} = x * {n}\n" for n in range(count))
    return CLEAN.replace("        return x + 1\n", f"{tests}        z = x + 1\n        z[:, 0] = 0\n        return z\n")


def find_package_directory(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        sys.exit(f"no package named {package} is installed")
    return Path(spec.submodule_search_locations[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"a package, or one of {', '.join(PARTS)} (default: all)"
    )
    parser.add_argument("--repeat", type=int, default=5, help="runs of each command; the median counts (default: 5)")
    arguments = parser.parse_args()
    if (repeat := arguments.repeat) < 1:
        parser.error("--repeat must be at least 1")

    # An editable install has no bytecode until it has run; an ordinary one, like the peers, does.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as name:
        temporary_directory = Path(name)
        measure_cold_runs(write_model_file(temporary_directory / "bytecode", generate_classes(1)), ["apply"])
        print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
        for part in arguments.parts or [*PACKAGES, *PARTS]:
            if part == "hook":
                with copy_into_repository(find_package_directory("transformers")) as copy:
                    measure_command("check", copy, EDITED_FILES[0])
                    for file in EDITED_FILES:
                        print_costs(f"{file}, edited", measure_median(partial(measure_edited_file, copy, file), repeat))
            elif part == "clean":
                costs = measure_median(
                    partial(
                        measure_cold_runs, write_model_file(temporary_directory / part, CLEAN), ["pyupgrade", "check"]
                    ),
                    repeat,
                )
                print_costs("One small file with nothing to fix", costs)
            elif part == "growth":
                for generate, title in (
                    (generate_classes, "Classes with two fixes each"),
                    (generate_branches, "`if` blocks in one function"),
                ):
                    short, long = (
                        write_model_file(temporary_directory / f"{generate.__name__}{n}", generate(n))
                        for n in (200, 2000)
                    )
                    print_scaling_table(f"{title}, 200 and then 2,000", short, long, repeat)
            else:
                directory, names = find_package_directory(part), ["ast.parse", "check", *["apply"] * (part == "timm")]
                print_costs(
                    f"{part} {metadata.version(part)} ({describe_directory(directory)})",
                    measure_median(partial(measure_cold_runs, directory, names), repeat),
                )


if __name__ == "__main__":
    main()
