"""Takes the original of a model from a git revision, following files that were renamed since."""

import os
import subprocess
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from trt_codemod.core.errors import CodemodError, SourceError
from trt_codemod.core.source import decode_source, normalize_newlines, read_source, split_lines
from trt_codemod.verifier.sources.source_change import SourceChange
from trt_codemod.verifier.sources.versions import Versions

_RENAME_SIMILARITY = 0.5
"""The minimum fraction of equal lines for a file to count as renamed. git has the same default."""


def load_git_versions(files: Iterable[Path], revision: str) -> Versions:
    """The files on disk are the rewritten version. Raises CodemodError if the revision has none of them."""
    versions, file_list = Versions(original_on_disk=False, revision=revision), list(files)
    repositories: dict[Path, _Repository] = {}
    by_directory: dict[Path, _Repository] = {}
    for file in file_list:
        path = Path(os.path.realpath(file))
        if path.parent not in by_directory:
            if not (top_level := _run_git(path.parent, "rev-parse", "--show-toplevel")):
                raise SourceError(str(file), "--against needs a git repository, and this file is not in one")
            root = Path(os.fsdecode(top_level.removesuffix(b"\n")))
            repository = repositories[root] = repositories.get(root) or _Repository(root, revision)
            by_directory[path.parent] = repository
            # The earlier version of a sibling file may import these.
            versions.removed |= repository.read_removed_files(path.parent)
        new = read_source(file).text
        if (earlier := by_directory[path.parent].find_earlier_version(path, new)) is None:
            versions.unmatched.append(str(path))
            continue
        versions.matched.append(str(path))
        old_path, old = earlier
        if not old_path.exists():
            versions.removed[old_path] = old
        if normalize_newlines(old) != normalize_newlines(new):
            versions.changes[str(path)] = SourceChange(path, old, new)
    if file_list and not versions.matched:
        raise versions.create_missing_version_error(str(file_list[0]))
    return versions


class _Repository:
    def __init__(self, root: Path, revision: str) -> None:
        self._root, self._revision = root, revision
        if revision.startswith("-") or not _run_git(root, "rev-parse", "--verify", f"{revision}^{{tree}}"):
            raise CodemodError(f"--against {revision}: no such revision")

    def find_earlier_version(self, path: Path, text: str) -> tuple[Path, str] | None:
        """Return the path and the text that a file had in the revision."""
        name = path.relative_to(self._root).as_posix()
        if (old := self._read_blob(name)) is not None:
            return path, old
        for source, target in self._renames:
            name = source if target == name else name
        # git does not detect a file that was moved without it, or that changed much in the same commit.
        name = name if self._read_blob(name) is not None else self._find_most_similar_file(text)
        return (self._root / name, old) if name and (old := self._read_blob(name)) is not None else None

    def read_removed_files(self, directory: Path) -> dict[Path, str]:
        names = [name for name in self._removed_paths if (self._root / name).parent == directory]
        return {self._root / name: self._read_blob(name) or "" for name in names}

    def _read_blob(self, name: str) -> str | None:
        data = _run_git(self._root, "cat-file", "blob", f"{self._revision}:{name}")
        return None if data is None else decode_source(data, name).text

    def _list_paths(self, *arguments: str) -> list[str]:
        return os.fsdecode(_run_git(self._root, *arguments, "--", "*.py") or b"").split("\0")[:-1]

    @cached_property
    def _renames(self) -> list[tuple[str, str]]:
        """The (source, target) pairs, newest first: staged renames, then those of each commit since the revision."""
        rename_flags = ("-z", "--find-renames", "--diff-filter=R", "--name-status")
        fields = self._list_paths("diff", "--cached", *rename_flags) + self._list_paths(
            "log", "--format=", *rename_flags, f"{self._revision}.."
        )
        return list(zip(fields[1::3], fields[2::3], strict=True))

    @cached_property
    def _removed_paths(self) -> list[str]:
        names = self._list_paths("diff", "-z", "--no-renames", "--diff-filter=D", "--name-only", self._revision)
        return [name for name in names if not (self._root / name).exists()]

    @cached_property
    def _removed_lines(self) -> dict[str, list[str]]:
        return {name: _list_nonblank_lines(self._read_blob(name) or "") for name in self._removed_paths}

    def _find_most_similar_file(self, text: str) -> str:
        lines = _list_nonblank_lines(text)
        scores = {
            name: SequenceMatcher(None, old, lines, autojunk=False).ratio() for name, old in self._removed_lines.items()
        }
        return max((name for name in scores if scores[name] >= _RENAME_SIMILARITY), key=scores.__getitem__, default="")


def _list_nonblank_lines(text: str) -> list[str]:
    return [stripped for line in split_lines(text) if (stripped := line.strip())]


def _run_git(directory: Path, *arguments: str) -> bytes | None:
    try:
        result = subprocess.run(["git", *arguments], cwd=directory, capture_output=True, check=False)
    except FileNotFoundError:
        raise CodemodError("--against needs git, which is not installed") from None
    return None if result.returncode else result.stdout
