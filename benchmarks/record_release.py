"""Record every helper text that a git revision can write, so that later releases recognise and upgrade it.

python benchmarks/record_release.py REVISION [--repository DIRECTORY]
"""

import argparse
import ast
import io
import json
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from trt_codemod.analysis.syntax.digest import compute_helper_digest
from trt_codemod.codemods.migrations.released_helpers import RELEASE_DIRECTORY
from trt_codemod.core.routes import TARGETS

# Runs on the revision's code. It includes retired helpers, as the revision writes them when it upgrades older files.
LIST_HELPERS = """
import json
from trt_codemod.codemods.emit import registry
from trt_codemod.codemods.migrations import released_helpers

names = [*registry.get_emitted_helpers(), *released_helpers.list_names()]
print(json.dumps({
    name: [
        helper.docstring,
        [[targets, helper.specialize_for_targets(targets).source] for targets in registry.TARGET_SELECTIONS],
    ]
    for name, helper in registry.index_helpers_by_name(map(registry.find_helper, names)).items()
}))
"""


def run_git(repository: Path, *arguments: str) -> bytes:
    result = subprocess.run(["git", "-C", repository, *arguments], stdout=subprocess.PIPE, check=False)
    if result.returncode:
        sys.exit(f"git {' '.join(arguments)} failed in {repository}")
    return result.stdout


def extract_package(repository: Path, revision: str, output_directory: Path) -> None:
    """Write the revision's `trt_codemod` package to `output_directory`, with the layout of its wheel."""
    checkout = output_directory / "checkout"
    with tarfile.open(fileobj=io.BytesIO(run_git(repository, "archive", revision))) as archive:
        archive.extractall(checkout, filter="data")
    project = tomllib.loads((checkout / "pyproject.toml").read_text(encoding="utf-8"))
    for package, directory in sorted(project["tool"]["setuptools"]["package-dir"].items()):
        destination = output_directory.joinpath(*package.split("."))
        destination.unlink(missing_ok=True)  # A checkout has a symlink in place of each mapped subpackage.
        (checkout / directory).rename(destination)


def build_record(repository: Path, revision: str) -> dict[str, dict[str, str]]:
    """Return the record of `revision`, in the format that `codemods/migrations/released_helpers.py` describes."""
    with tempfile.TemporaryDirectory() as directory:
        extract_package(repository, revision, Path(directory))
        # -S keeps the installed trt-codemod off the search path.
        output = subprocess.check_output([sys.executable, "-S", "-E", "-c", LIST_HELPERS], cwd=directory)
    record: dict[str, dict[str, str]] = {}
    for name, (docstring, variants) in sorted(json.loads(output).items()):
        targets_by_digest: dict[str, list[str]] = {}
        for targets, source in variants:  # The largest selection of targets comes first.
            targets_by_digest.setdefault(compute_helper_digest(ast.parse(source).body[0]), targets)
        record.setdefault(docstring, {})[name] = " ".join(
            digest if len(targets) == len(TARGETS) else f"{digest}:{','.join(targets)}"
            for digest, targets in targets_by_digest.items()
        )
    return record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("revision", help="a tag or a commit")
    parser.add_argument("--repository", type=Path, default=Path(__file__).parents[1])
    arguments = parser.parse_args()
    commit = run_git(arguments.repository, "rev-parse", "--short=7", "--verify", f"{arguments.revision}^{{commit}}")
    record = build_record(arguments.repository, arguments.revision)
    rows = (f"{json.dumps(docstring)}: {json.dumps(helpers)}" for docstring, helpers in record.items())
    output_path = RELEASE_DIRECTORY / f"{commit.decode().strip()}.json"
    output_path.write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")
    print(f"Recorded {sum(map(len, record.values()))} helpers in {output_path}")


if __name__ == "__main__":
    main()
