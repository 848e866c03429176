"""The findings and changes of a run."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from trt_codemod.config.options import Options
from trt_codemod.core.errors import SourceError
from trt_codemod.core.findings import Finding
from trt_codemod.rewriter.result import RequiredHelper


@dataclass(frozen=True)
class Change:
    """A rewrite of one file, written or not."""

    before: bytes = field(repr=False)
    after: bytes = field(repr=False)
    text: str = field(repr=False)
    """`after`, decoded."""
    fixed: list[Finding]
    left: list[Finding]
    """These and `fixed` give lines of the new text."""
    created: bool = False
    """The file does not exist yet, and `before` is empty."""
    required_helpers: tuple[RequiredHelper, ...] = field(default=(), repr=False)
    """The helpers that the new text imports from the helper module."""


@dataclass
class FileReport:
    path: Path
    findings: list[Finding] = field(default_factory=list)
    """All findings, at their lines in the file as it was read."""
    lines: dict[int, str] = field(default_factory=dict, repr=False)
    """The source lines that the findings point at."""
    change: Change | None = None
    error: SourceError | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass
class Report:
    files: list[FileReport] = field(default_factory=list)
    options: tuple[Options, ...] = field(default=(), repr=False, compare=False)
    """The distinct settings with which the files were read."""

    @property
    def profiles(self) -> list[str]:
        """The profiles in use: a bundled one by its name, and any other by its path."""
        from trt_codemod.profiles.bundled import get_active_files

        return list(dict.fromkeys(name for options in self.options for name in get_active_files(options.profile)))

    @property
    def findings(self) -> list[Finding]:
        return [finding for file in self.files for finding in file.findings]

    @property
    def fixed(self) -> list[Finding]:
        return [finding for file in self.files if file.change for finding in file.change.fixed]

    @property
    def left(self) -> list[Finding]:
        return [finding for file in self.files for finding in (file.change.left if file.change else file.findings)]

    @property
    def errors(self) -> list[SourceError]:
        return [file.error for file in self.files if file.error]

    @property
    def warnings(self) -> list[str]:
        return [warning for file in self.files for warning in file.warnings]

    @property
    def rewritten(self) -> dict[Path, str]:
        """The new text of each changed file."""
        return {file.path: file.change.text for file in self.files if file.change}

    @property
    def patch_folder(self) -> Path:
        """Where `patch()` applies: the working directory, unless a changed file lies outside it."""
        from trt_codemod.files.unified_diff import find_patch_directory

        return find_patch_directory([Path(os.path.realpath(file.path)) for file in self.files if file.change])

    def patch(self) -> bytes:
        """All changes as a patch for `git apply`."""
        from trt_codemod.files.unified_diff import build_file_patch

        directory = self.patch_folder
        return b"".join(
            build_file_patch(
                Path(os.path.realpath(file.path)).relative_to(directory).as_posix(),
                None if change.created else change.before,
                change.after,
            )
            for file in self.files
            if (change := file.change)
        )
