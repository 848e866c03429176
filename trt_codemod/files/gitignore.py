"""Decides which paths git would ignore."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import Pattern


class IgnoreRules:
    """The ignore patterns that apply in one directory. Paths are absolute."""

    def __init__(self, layers: "tuple[tuple[str, list[Pattern]], ...]" = ()) -> None:
        self._layers = layers

    @classmethod
    def load_inherited_rules(cls, directory: str) -> "IgnoreRules":
        """Return the rules that `directory` inherits from the enclosing repository.

        A directory that is itself ignored inherits none: a user who names a package
        inside an ignored virtual environment means the files in it.
        """
        chain = [directory]
        while not os.path.exists(os.path.join(chain[-1], ".git")):
            parent = os.path.dirname(chain[-1])
            if parent == chain[-1]:
                return cls()
            chain.append(parent)
        parent = chain.pop()
        rules = cls()._add_file_rules(parent, os.path.join(parent, ".git", "info", "exclude"))
        for child in reversed(chain):
            rules = rules.add_directory_rules(parent)
            if rules.is_ignored(child, is_directory=True):
                return cls()
            parent = child
        return rules

    def add_directory_rules(self, directory: str) -> "IgnoreRules":
        """Return these rules plus those of the .gitignore in `directory`."""
        return self._add_file_rules(directory, os.path.join(directory, ".gitignore"))

    def is_ignored(self, path: str, *, is_directory: bool) -> bool:
        for base, patterns in self._layers:
            relative = path[len(base) :].replace(os.sep, "/").lstrip("/")
            for pattern in patterns:
                if _matches_entry(pattern, relative, is_directory):
                    return bool(pattern.include)
        return False

    def _add_file_rules(self, base: str, path: str) -> "IgnoreRules":
        try:
            with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
                lines = file.read().split("\n")
        except OSError:
            return self
        # The last pattern of the deepest file decides.
        return IgnoreRules(((base, _compile_patterns(lines)[::-1]), *self._layers))


def _compile_patterns(lines: list[str]) -> "list[Pattern]":
    from pathspec import GitIgnoreSpec

    patterns: list[Pattern] = []
    for line in lines:
        # `a/**` does not match `a`; a walk never enters an ignored directory, so `a/**/*` is equivalent.
        normalized = line + "/*" if line.endswith("/**") else line
        try:
            patterns += [
                pattern for pattern in GitIgnoreSpec.from_lines([normalized]).patterns if pattern.include is not None
            ]
        except Exception:  # git skips a malformed pattern; pathspec's error type depends on its version.
            continue
    return patterns


def _matches_entry(pattern: "Pattern", relative: str, is_directory: bool) -> bool:
    """Return whether `pattern` matches this entry itself. pathspec also matches the descendants of a match."""
    if pattern.match_file(relative + "/" if is_directory else relative) is None:
        return False
    parent, _, name = relative.rpartition("/")
    if not parent or pattern.match_file(parent + "/") is None:
        return True
    # It matches an ancestor too, so the last component decides.
    from fnmatch import fnmatchcase

    text = str(getattr(pattern, "pattern", "")).removeprefix("!").rstrip()
    if text.endswith("/") and not is_directory:
        return False
    stem = text.rstrip("/")
    any_depth = "/" not in stem or "**" in stem
    return any_depth and fnmatchcase(name, stem.rpartition("/")[2])
