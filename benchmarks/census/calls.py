"""Counts how often the model code of six libraries calls each name, from syntax trees."""

import ast
import importlib.util
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

MODEL_CODE = {
    "timm": ["models/**/*.py", "layers/**/*.py"],
    "torchvision": ["models/**/*.py", "ops/**/*.py", "transforms/_functional_tensor.py"],
    "torchaudio": ["models/**/*.py", "functional/**/*.py", "transforms/**/*.py"],
    "transformers": ["models/**/modeling_*.py"],
    "diffusers": ["models/**/*.py"],
    "kornia": ["**/*.py"],
}
"""Kornia's functions are differentiable and are called inside models, so all of them count."""


def count_calls(libraries: Path | None) -> dict[str, dict[str, int]]:
    """Count, by library, the calls of each function under `torch` or `torchvision`, and of each method as `.name`."""
    counts = {}
    for library, patterns in MODEL_CODE.items():
        root = _find_library(library, libraries)
        files = [path for pattern in patterns for path in root.glob(pattern)]
        counts[library] = dict(Counter(name for path in files for name in iterate_callees(path.read_bytes())))
    return counts


def _find_library(library: str, libraries: Path | None) -> Path:
    if libraries and (libraries / library).is_dir():
        return libraries / library
    spec = importlib.util.find_spec(library)
    if spec is None or spec.origin is None:
        raise SystemExit(f"{library} is not installed. Install it, or set --libraries to a directory with its source.")
    return Path(spec.origin).parent


def iterate_callees(source: bytes) -> Iterator[str]:
    """Yield each callee. A method counts for any receiver except `self` and imported names."""
    imported, called = {}, []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call):
            called.append(node.func)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                first = alias.name.partition(".")[0]
                imported[alias.asname or first] = alias.name if alias.asname else first
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            imported |= {alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names}
    for callee in called:
        attributes: list[str] = []
        while isinstance(callee, ast.Attribute):
            attributes.insert(0, callee.attr)
            callee = callee.value
        root = callee.id if isinstance(callee, ast.Name) else ""
        if root in imported:
            if imported[root].partition(".")[0] in ("torch", "torchvision"):
                yield ".".join([imported[root], *attributes])
        elif attributes and not (root == "self" and len(attributes) == 1):
            yield f".{attributes[-1]}"
