"""The original and the rewritten source of a model. The files on disk are one of the two, and are never modified."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from trt_codemod.core.errors import CodemodError
from trt_codemod.core.source import read_source
from trt_codemod.files.discovery import discover_files
from trt_codemod.project.boundaries import get_installed_name
from trt_codemod.verifier.protocol.jobs import Location
from trt_codemod.verifier.sources.source_change import SourceChange

if TYPE_CHECKING:
    from trt_codemod.linter.saved_patch import SavedPatch


@dataclass
class Versions:
    changes: dict[str, SourceChange] = field(default_factory=dict)
    """By real path."""
    original_on_disk: bool = True
    revision: str = ""
    """The git revision that holds the original, if that is not on disk."""
    removed: dict[Path, str] = field(default_factory=dict, repr=False)
    """Files of that revision that were deleted or renamed, and that the original may import."""
    matched: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    """The real paths of the files that have a version in that revision, and of those that have none."""

    @property
    def original(self) -> dict[Path, str]:
        """The overlay that turns the files on disk into the original."""
        if self.original_on_disk:
            return {}
        return self.removed | {change.path: change.old for change in self.changes.values()}

    @property
    def rewritten(self) -> dict[Path, str]:
        return {change.path: change.new for change in self.changes.values()} if self.original_on_disk else {}

    def create_missing_version_error(self, name: str) -> CodemodError:
        return CodemodError(
            f"{name}: there is no earlier version of this file in {self.revision}, under this name or another, "
            "so it would be compared with itself; --no-rewrite checks it as it stands"
        )

    def is_in_helper(self, location: Location) -> bool:
        return location.path in self.changes and location.line in self.changes[location.path].helper_lines

    def map_location_to_disk(self, location: Location, *, rewritten: bool) -> Location:
        """Return `location` numbered as in the file on disk, which is what reports show."""
        change = self.changes.get(location.path)
        if change is None or rewritten != self.original_on_disk:
            return location
        line = change.map_to_old_line(location.line) if rewritten else change.map_to_new_line(location.line)
        return Location(location.path, line or location.line)

    def list_edits(self) -> list[tuple[Location, range]]:
        """Return each edit's location on disk, with its lines in the rewritten text."""
        return sorted(
            (
                (Location(path, old if self.original_on_disk else lines.start), lines)
                for path, change in self.changes.items()
                for lines, old in change.find_edits().items()
            ),
            key=lambda edit: (edit[0].path, edit[0].line),
        )


def build_versions_from_texts(rewritten: Mapping[Path, str]) -> Versions:
    """A path that is not on disk is a new file, such as the module of the helpers."""
    versions = Versions()
    for given_path, text in rewritten.items():
        path = Path(os.path.realpath(given_path))
        if (old := read_source(path).text if path.exists() else "") != text:
            versions.changes[str(path)] = SourceChange(path, old, text)
    return versions


def apply_saved_patch(patch: "SavedPatch", executed_files: Iterable[str], search_path: Sequence[str]) -> Versions:
    """Return the versions that `patched` would import. Raise CodemodError unless the whole patch applies.

    A recipe may extend `sys.path`, so the site-packages directories of its `executed_files` precede `search_path`.
    """
    roots = (path.parents[name.count("/")] for path in map(Path, executed_files) if (name := get_installed_name(path)))
    directories, texts = [*map(str, dict.fromkeys(roots)), *search_path], {}
    for module_name in patch.sections:
        path = patch.locate_module(module_name, directories)
        texts[path] = patch.build_change(module_name, path).text
    return build_versions_from_texts(texts)


def list_source_files(paths: Sequence[str | Path], exclude: Sequence[str] = ()) -> list[Path]:
    files, errors = discover_files(paths, exclude)
    if errors:
        raise errors[0]
    return files
