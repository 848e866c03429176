"""Detects a commit that would import a helper module, or one of its helpers, that git's index does not have."""

from __future__ import annotations

import ast
import os
import shlex
import subprocess
from collections.abc import Iterable
from pathlib import Path

from trt_codemod.analysis.index.module_index import has_module_name
from trt_codemod.analysis.index.module_summary import parse_source
from trt_codemod.core.errors import SourceError
from trt_codemod.core.source import decode_source, normalize_newlines
from trt_codemod.project.file_list import read_bytes


def find_tracking_error(helper_module: Path, files: Iterable[Path]) -> SourceError | None:
    """Return the error for the helper module at this real path, given the `files` of a commit.

    The result is None outside a git repository.
    """
    name = os.path.relpath(helper_module)
    imports = find_importers(helper_module, files)
    if not helper_module.exists():
        advice = "restore it, then run `git add {}`"
        problem = "does not exist"
    elif _run_git("ls-files", "--others", "--", name):
        tracked_matches = _run_git("grep", "-lzwF", "-e", helper_module.stem, "--", ":(glob)**/*.py") or b""
        imports = imports or find_importers(helper_module, map(Path, os.fsdecode(tracked_matches).split("\0")[:-1]))
        is_ignored = _run_git("check-ignore", "--", name)
        advice = "run `git add --force {}`" if is_ignored else "run `git add {}`"
        problem = "is not tracked by git"
    elif imports and (staged := _run_git("cat-file", "blob", f":./{Path(name).as_posix()}")) is not None:
        unstaged_names = _find_function_names(read_bytes(helper_module)) - _find_function_names(staged)
        imports = {path: names for path, names in imports.items() if names & unstaged_names}
        advice = "run `git add {}`"
        problem = "has helpers that are not staged"
    else:
        return None
    if not imports:
        return None
    return SourceError(
        name, f"this helper module {problem}, but {min(imports)} imports it; {advice.format(shlex.quote(name))}"
    )


def find_importers(helper_module: Path, files: Iterable[Path]) -> dict[Path, set[str]]:
    """Return those of `files` that import `helper_module`, each with the names that it imports."""
    importers: dict[Path, set[str]] = {}
    for path in files:
        data = read_bytes(path)
        for node in ast.walk(_parse_bytes(data)) if os.fsencode(helper_module.stem) in data else ():
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            package = node.module.split(".") if isinstance(node, ast.ImportFrom) and node.module else []
            for alias in node.names:
                for parts in filter(None, (package, [*package, *alias.name.split(".")])):
                    if level := getattr(node, "level", 0):
                        imported = path.resolve().joinpath(*[".."] * level, *parts[:-1], f"{parts[-1]}.py")
                        is_match = Path(os.path.normpath(imported)) == helper_module
                    else:
                        is_match = has_module_name(helper_module, parts)
                    if is_match:
                        importers.setdefault(path, set()).add(alias.name)
    return importers


def _find_function_names(data: bytes) -> set[str]:
    return {node.name for node in _parse_bytes(data).body if isinstance(node, ast.FunctionDef)}


def _parse_bytes(data: bytes) -> ast.Module:
    """Return an empty module for invalid source, which the check of that file reports."""
    try:
        return parse_source(normalize_newlines(decode_source(data, "").text))
    except (SourceError, SyntaxError, RecursionError):
        return ast.Module([], [])


def _run_git(*arguments: str) -> bytes | None:
    """Return the output, or None on failure. In a hook, git's environment variables apply to the working directory."""
    try:
        result = subprocess.run(["git", *arguments], capture_output=True, check=False)
    except FileNotFoundError:
        return None
    return None if result.returncode else result.stdout
