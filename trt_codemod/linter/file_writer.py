"""Writes the changes of a run."""

import os
from dataclasses import replace
from pathlib import Path

from trt_codemod.core.errors import SourceError
from trt_codemod.files.atomic_write import replace_content
from trt_codemod.linter.helper_module import discard_dependent_change
from trt_codemod.linter.report import FileReport


def write_changes(files: list[FileReport]) -> list[FileReport]:
    """Return `files` after the writes. A file that cannot be written gets an error and no change.

    Helper modules are written first, so that no file ever imports a missing helper.
    """
    files = list(files)
    modules = {helper.module for file in files if file.change for helper in file.change.required_helpers}
    paths = [Path(os.path.realpath(file.path)) if file.change else None for file in files]
    for index in sorted(range(len(files)), key=lambda index: paths[index] not in modules):
        file, path = files[index], paths[index]
        if (change := file.change) is None:
            continue
        try:
            warnings = replace_content(file.path, None if change.created else change.before, change.after)
            files[index] = replace(file, warnings=file.warnings + warnings)
        except SourceError as error:
            files[index] = replace(file, change=None, error=error)
            files = [discard_dependent_change(other, path) for other in files] if path in modules else files
    return files
