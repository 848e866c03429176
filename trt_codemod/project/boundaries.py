"""Which files make up the project of a source file: those that may subclass, call or patch what it defines."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from trt_codemod.analysis.index.name_resolution import INSTALLATION_DIRECTORIES

_SKIPPED_DIRECTORIES = frozenset(
    {
        *(".git", ".hg", ".svn", ".bzr", ".cache", "__pycache__", ".ipynb_checkpoints"),
        *(".tox", ".nox", ".direnv", ".eggs", "__pypackages__", "node_modules", *INSTALLATION_DIRECTORIES),
        *(".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"),
    }
)
_ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})


class DirectoryListing(NamedTuple):
    """The entries of one directory."""

    files: tuple[str, ...] = ()
    directories: tuple[str, ...] = ()
    is_environment: bool = False


class ProjectBounds(NamedTuple):
    directory: Path
    extent: Literal["tree", "surroundings", "nothing"]
    """Without a repository or a pyproject.toml, `directory` may be a home or download directory.

    Then only the `surroundings` count: its packages, one level of other subdirectories, and the scripts in its parent.
    """

    @property
    def root(self) -> Path:
        return self.directory.parent if self.extent == "surroundings" else self.directory

    def iterate_files(self, get_listing: Callable[[str], DirectoryListing]) -> Iterator[str]:
        """Yield the paths of the Python files. Those that git ignores are included, as they can subclass a model."""
        if self.extent == "nothing":
            return
        if self.root != self.directory:
            yield from (os.path.join(self.root, name) for name in get_listing(str(self.root)).files)
        pending = [(str(self.directory), get_listing(str(self.directory)), 1)]
        while pending:
            directory, listing, remaining_depth = pending.pop()
            yield from (os.path.join(directory, name) for name in listing.files)
            for name in listing.directories:
                inner = get_listing(path := os.path.join(directory, name))
                if inner.is_environment:
                    continue
                if self.extent == "tree" or "__init__.py" in inner.files:
                    pending.append((path, inner, 1))
                elif remaining_depth:
                    pending.append((path, inner, remaining_depth - 1))


def find_project_bounds(directory: Path) -> ProjectBounds:
    """Return the bounds of the project of the files in `directory`, which is absolute."""
    ancestors = [directory, *directory.parents]
    for child, parent in zip([None, *ancestors], ancestors, strict=False):
        if parent.name in INSTALLATION_DIRECTORIES:  # sibling packages are not part of an installed package
            return ProjectBounds(child, "tree") if child else ProjectBounds(directory, "nothing")
    if repository := _find_repository(ancestors):
        return ProjectBounds(repository, "tree")
    if declared := next((entry for entry in ancestors if os.path.isfile(entry / "pyproject.toml")), None):
        return ProjectBounds(declared, "tree")
    package = _find_top_package(ancestors)
    return ProjectBounds(
        package.parent if package else directory, "surroundings" if os.path.isdir(directory) else "nothing"
    )


def get_installed_name(path: Path) -> str | None:
    """Return a path such as `timm/layers/pool.py`, or None if `path` is not in an installed package."""
    directory = next((parent for parent in path.parents if parent.name in INSTALLATION_DIRECTORIES), None)
    return None if directory is None else path.relative_to(directory).as_posix()


def list_directory(directory: str) -> DirectoryListing:
    """Symbolic links to directories are not followed, so a traversal terminates and stays inside the tree."""
    try:
        with os.scandir(directory) as scan:
            entries = list(scan)
        return DirectoryListing(
            tuple(entry.name for entry in entries if entry.name.endswith(".py") and not entry.is_dir()),
            tuple(
                entry.name
                for entry in entries
                if entry.is_dir(follow_symlinks=False) and entry.name not in _SKIPPED_DIRECTORIES
            ),
            any(entry.name in _ENVIRONMENT_MARKERS for entry in entries),
        )
    except OSError:
        return DirectoryListing()


def _find_repository(ancestors: list[Path]) -> Path | None:
    """A submodule belongs to the repository that lists it."""
    repository = None
    for directory in ancestors:
        if os.path.exists(directory / ".git") and (repository is None or _is_submodule(repository, directory)):
            repository = directory
    return repository


def _is_submodule(inner: Path, outer: Path) -> bool:
    return os.path.isfile(inner / ".git") and os.path.isfile(outer / ".gitmodules")


def _find_top_package(ancestors: list[Path]) -> Path | None:
    """Return the outermost package. A single directory without `__init__.py` does not end the search."""
    top, miss_count = None, 0
    for directory in ancestors:
        if os.path.isfile(directory / "__init__.py"):
            top, miss_count = directory, 0
        elif (miss_count := miss_count + 1) > 1:
            break
    return top
