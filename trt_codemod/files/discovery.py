"""Finds the Python files under the paths that the user named."""

import glob
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from trt_codemod.core.errors import SourceError
from trt_codemod.core.source import describe_os_error
from trt_codemod.files.gitignore import IgnoreRules

SKIPPED_DIRECTORIES = frozenset(
    {
        *(".git", ".hg", ".svn", ".bzr"),
        *(".venv", "venv", ".tox", ".nox", ".direnv", ".eggs", "__pypackages__", "site-packages", "node_modules"),
        *("__pycache__", ".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
    }
)
_ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})
_NOTEBOOK_SUFFIX = ".ipynb"
_NOTEBOOK_MESSAGE = "notebooks are not supported; move the model to a .py file"

ExcludePatterns = Sequence[str] | Callable[[Path], Sequence[str]]
"""Glob patterns, or a function from a directory to the patterns that apply in it."""


def discover_files(
    paths: Iterable[str | os.PathLike[str]], exclude: ExcludePatterns = (), *, force_exclude: bool = False
) -> tuple[list[Path], list[SourceError]]:
    """Return each file once, in a stable order, and an error for each path that could not be searched.

    An explicit path is included even if it is ignored or excluded, unless `force_exclude` is set.
    """
    get_patterns = exclude if callable(exclude) else lambda _: exclude
    files: dict[str, Path] = {}
    errors: list[SourceError] = []
    for path in dict.fromkeys(map(Path, paths)):
        try:
            is_directory = stat.S_ISDIR(path.stat().st_mode)
        except OSError as error:
            errors.append(SourceError(str(path), describe_os_error(error)))
            continue
        if force_exclude and is_excluded(path, get_patterns(path.parent)):
            continue
        if is_directory:
            matches = list(_walk_directory(path, get_patterns, errors))
            sources = [(real, file) for real, file in matches if not file.name.endswith(_NOTEBOOK_SUFFIX)]
            for real, file in sources:
                files.setdefault(real, file)
            if matches and not sources:
                errors.append(SourceError(str(path), f"holds only notebooks, and {_NOTEBOOK_MESSAGE}"))
        elif notebook_error := detect_notebook_error(path):
            errors.append(notebook_error)
        else:
            files.setdefault(os.path.realpath(path), path)
    return list(files.values()), errors


def detect_notebook_error(path: Path, content: bytes = b"") -> SourceError | None:
    """A notebook's JSON parses as Python, so without this error it would pass as clean."""
    if path.suffix.lower() == _NOTEBOOK_SUFFIX or _is_notebook(content):
        return SourceError(str(path), _NOTEBOOK_MESSAGE)
    return None


def _is_notebook(content: bytes) -> bool:
    if b'"nbformat"' not in content:
        return False
    import json

    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        return False
    return isinstance(document, dict) and "nbformat" in document


def anchor_pattern(pattern: str, directory: Path) -> str:
    """A pattern with a slash is relative to `directory`. One without matches a name at any depth."""
    pattern = pattern.rstrip("/")
    if "/" not in pattern or os.path.isabs(pattern):
        return pattern
    return os.path.normpath(os.path.join(glob.escape(os.path.abspath(directory)), pattern))


def is_excluded(path: Path, patterns: Sequence[str]) -> bool:
    """Return whether `path` or one of its ancestors matches a pattern."""
    absolute = Path(os.path.abspath(path))
    # The ancestors of the project are not part of it, so their names do not count.
    project_ancestors = {Path.cwd(), *Path.cwd().parents}
    return any(
        _matches_any_pattern(str(ancestor), [p for p in patterns if ancestor not in project_ancestors or "/" in p])
        for ancestor in (absolute, *absolute.parents)
    )


def _matches_any_pattern(absolute: str, patterns: Sequence[str]) -> bool:
    name = os.path.basename(absolute)
    for raw_pattern in patterns:
        pattern = anchor_pattern(raw_pattern, Path())
        if not os.path.isabs(pattern):
            if fnmatch(name, pattern):
                return True
        # `*` matches slashes here, so only the empty match of `**/` needs a second test.
        elif fnmatch(absolute, pattern) or fnmatch(absolute, pattern.replace(f"**{os.sep}", "")):
            return True
    return False


def _walk_directory(
    root: Path, get_patterns: Callable[[Path], Sequence[str]], errors: list[SourceError]
) -> Iterator[tuple[str, Path]]:
    """Yield the real path and the reported path of each Python file and notebook.

    Links to directories are not followed, so the walk terminates and stays inside the tree.
    """
    pending = [(root, IgnoreRules.load_inherited_rules(os.path.abspath(root)))]
    while pending:
        directory, rules = pending.pop()
        try:
            with os.scandir(directory) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError as error:
            errors.append(SourceError(str(directory), f"cannot list: {describe_os_error(error)}"))
            continue
        if directory is not root and not _ENVIRONMENT_MARKERS.isdisjoint(entries):
            continue
        absolute, real = os.path.abspath(directory), os.path.realpath(directory)
        if ".gitignore" in entries:
            rules = rules.add_directory_rules(absolute)
        patterns = get_patterns(directory)
        subdirectories = []
        for name in sorted(entries):
            is_directory = entries[name].is_dir(follow_symlinks=False)
            is_candidate = name not in SKIPPED_DIRECTORIES if is_directory else name.endswith((".py", _NOTEBOOK_SUFFIX))
            entry_path = os.path.join(absolute, name)
            if (
                not is_candidate
                or _matches_any_pattern(entry_path, patterns)
                or rules.is_ignored(entry_path, is_directory=is_directory)
            ):
                continue
            if is_directory:
                subdirectories.append((directory / name, rules))
            elif not entries[name].is_symlink():
                if entries[name].is_file():
                    yield os.path.join(real, name), directory / name
            elif os.path.isfile(entry_path):  # Skips an editor's lock file, which is a dangling link.
                yield os.path.realpath(entry_path), directory / name
        pending += reversed(subdirectories)
