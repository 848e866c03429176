"""Reads onnx-tensorrt's lists of operators and Torch-TensorRT's converter registry, without running either."""

import ast
import re
import subprocess
import zipfile
from collections.abc import Iterator, Mapping
from importlib.resources.abc import Traversable
from pathlib import Path

_CONVERTERS = "torch_tensorrt/dynamo/conversion/aten_ops_converters.py"
_RELEASE_TAG = re.compile(r"release/(\d+)\.(\d+)-GA")


def parse_operator_list(markdown: str) -> dict[str, str]:
    """Map each operator that `docs/operators.md` marks as supported to the text of its restrictions."""
    rows = ([cell.strip() for cell in line.split("|")[1:]] for line in markdown.splitlines() if line.startswith("|"))
    supported = {row[0]: " ".join(row[3:]).strip() for row in rows if row[1:2] == ["Y"]}
    if not supported:
        raise ValueError("docs/operators.md has no table row that marks an operator as supported")
    return supported


def read_operator_lists(repository: Path, major_version: int) -> dict[str, dict[str, str]]:
    """Return the supported operators of each tagged release of `major_version`, oldest first."""
    tags = filter(None, map(_RELEASE_TAG.fullmatch, _run_git(repository, "tag").split()))
    releases = sorted((int(tag[2]), tag[0]) for tag in tags if int(tag[1]) == major_version)
    if not releases:
        raise ValueError(f"{repository} has no tag release/{major_version}.N-GA")
    return {
        f"{major_version}.{minor}": parse_operator_list(_run_git(repository, "show", f"{tag}:docs/operators.md"))
        for minor, tag in releases
    }


def _run_git(repository: Path, *arguments: str) -> str:
    process = subprocess.run(["git", "-C", repository, *arguments], capture_output=True, encoding="utf-8", check=False)
    if process.returncode:
        raise ValueError(f"{repository}: git {arguments[0]} failed: {process.stderr.strip()}")
    return process.stdout


def read_converter_source(package: Path) -> tuple[str, str]:
    """Return the release and the converters' source from a Torch-TensorRT wheel, zipped or unpacked."""
    root: Traversable = zipfile.Path(package) if zipfile.is_zipfile(package) else package
    names = [child.name for child in root.iterdir()] if root.is_dir() else []
    match = next(filter(None, (re.fullmatch(r"torch_tensorrt\w*-(\d+\.\d+).*\.dist-info", n) for n in names)), None)
    if match is None or not root.joinpath(_CONVERTERS).is_file():
        raise ValueError(f"{package} is not a wheel of Torch-TensorRT: it needs a .dist-info and {_CONVERTERS}")
    return match[1], root.joinpath(_CONVERTERS).read_text(encoding="utf-8")


def find_rtx_dependent_converters(source: str) -> set[str]:
    """Return the ATen operators that have a converter whose decorators, or their validators, test for TensorRT-RTX."""
    functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    by_name = {function.name: function for function in functions}
    operators = set()
    for function in functions:
        identifiers = (name for node in function.decorator_list for name in _walk_identifiers(node, by_name, set()))
        if any("tensorrt_rtx" in identifier for identifier in identifiers):
            decorators = "\n".join(map(ast.unparse, function.decorator_list))
            operators |= set(re.findall(r"dynamo_tensorrt_converter\(torch\.ops\.aten\.(\w+)", decorators))
    return operators


def _walk_identifiers(root: ast.AST, functions: Mapping[str, ast.FunctionDef], visited: set[str]) -> Iterator[str]:
    """Yield the names, attributes and strings under `root`, and under each of `functions` that it refers to."""
    for node in ast.walk(root):
        if isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
            yield node.value
        elif isinstance(node, ast.Name):
            yield node.id
            if node.id in functions and node.id not in visited:
                visited.add(node.id)
                yield from _walk_identifiers(functions[node.id], functions, visited)
