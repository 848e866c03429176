"""Writes a repair that has passed. If any file cannot be written, it writes nothing."""

import os
from pathlib import Path

from trt_codemod.core.errors import SourceError
from trt_codemod.core.source import describe_os_error
from trt_codemod.files.patch_parser import PatchSyntaxError, parse_patch
from trt_codemod.linter.file_writer import write_changes
from trt_codemod.linter.report import FileReport
from trt_codemod.repairer.report import RepairReport
from trt_codemod.verifier.protocol.messages import format_relative_path


def write_repair(report: RepairReport, patch_file: Path) -> None:
    patch = report.library_patch()
    report.errors = [
        f"{format_relative_path(str(file.path))}: {reason}"
        for file in report.changes.files
        if (reason := _find_write_error(file))
    ]
    if patch and not report.errors:
        try:
            _write_patch_file(patch, patch_file)
            report.patch_file = patch_file
        except SourceError as error:
            report.errors.append(str(error))
    if not report.errors:
        files = write_changes(report.changes.files)
        report.written = [file.path for file in files if file.change]
        report.errors = [str(file.error) for file in files if file.error]
        report.verification.warnings += [warning for file in files for warning in file.warnings]


def _find_write_error(file: FileReport) -> str:
    if file.change is None or (file.change.created and not os.path.lexists(file.path)):
        return ""
    try:
        if file.path.read_bytes() != file.change.before:
            return "the file changed during the repair"
        return "" if file.path.stat().st_mode & 0o222 and os.access(file.path, os.W_OK) else "the file is read-only"
    except OSError as error:
        return describe_os_error(error)


def _write_patch_file(patch: bytes, file: Path) -> None:
    """The file may hold the patch of another model, so it is never replaced."""
    try:
        if not file.exists():
            file.write_bytes(patch)
        elif not _is_same_patch(file.read_bytes(), patch):
            raise SourceError(str(file), "it holds another patch; remove it, or choose another --patch-file")
    except OSError as error:
        raise SourceError(str(file), f"not written: {describe_os_error(error)}") from None


def _is_same_patch(existing: bytes, patch: bytes) -> bool:
    """Compare the hunks, as git may have converted the line endings of `existing`."""
    try:
        return parse_patch(existing) == parse_patch(patch)
    except PatchSyntaxError:
        return False
