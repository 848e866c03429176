"""Adds to the helper module the helpers that rewritten files import, and records that in the reports."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from trt_codemod.core.errors import SourceError
from trt_codemod.core.findings import Finding
from trt_codemod.core.source import Source, decode_source, read_source
from trt_codemod.linter.finding_relocation import relocate_findings
from trt_codemod.linter.report import Change, FileReport
from trt_codemod.rewriter.result import RequiredHelper, Rewrite


def build_helper_module_texts(
    required_helpers: Iterable[RequiredHelper], texts: Mapping[Path, str], layout: bool = True
) -> dict[Path, str]:
    """Return the new text of each helper module that must change. `texts` overrides files on disk, by real path."""
    result = {}
    for path, helpers in _group_helpers_by_module(required_helpers).items():
        text = texts[path] if path in texts else _read_module_source(path).text
        if (extended := _extend_module_text(path, text, helpers, layout).text) != text:
            result[path] = extended
    return result


def add_helper_module_changes(files: list[FileReport]) -> list[FileReport]:
    """Return `files` with the change to each helper module added.

    If a module cannot be extended, the changes of the files that would import from it are discarded.
    """
    files = list(files)
    all_helpers = [helper for file in files if file.change for helper in file.change.required_helpers]
    for path, required_helpers in _group_helpers_by_module(all_helpers).items():
        count, report = len(files), _get_or_add_report(path, files)
        try:
            if report.error is None:
                report.change = _add_helpers_to_change(report.change, path, required_helpers, report.findings)
        except SourceError as error:
            report.error = error
        if report.error is not None:
            files = [discard_dependent_change(file, path) for file in files]
        elif report.change is None:
            del files[count:]
    return files


def discard_dependent_change(file: FileReport, module: Path) -> FileReport:
    """Return `file` with an error in place of its change, if that change needs the unwritable helper `module`."""
    if file.change is None or all(helper.module != module for helper in file.change.required_helpers):
        return file
    message = f"left unchanged, as its helpers cannot be added to {_make_relative_path(module)}"
    return replace(file, change=None, error=SourceError(str(file.path), message))


def save_required_helpers(required_helpers: Iterable[RequiredHelper], files: list[FileReport]) -> None:
    """Write `required_helpers` to their modules immediately, and record the changes in `files`."""
    from trt_codemod.files.atomic_write import replace_content

    for path, helpers in _group_helpers_by_module(required_helpers).items():
        if (change := _add_helpers_to_change(None, path, helpers)) is not None:
            warnings = replace_content(path, None if change.created else change.before, change.after)
            report = _get_or_add_report(path, files, first=True)
            report.warnings += warnings
            report.change = replace(report.change, after=change.after, text=change.text) if report.change else change


def _group_helpers_by_module(required_helpers: Iterable[RequiredHelper]) -> dict[Path, list[RequiredHelper]]:
    result: dict[Path, list[RequiredHelper]] = {}
    for helper in required_helpers:
        result.setdefault(helper.module, []).append(helper)
    return result


def _make_relative_path(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _get_or_add_report(path: Path, files: list[FileReport], first: bool = False) -> FileReport:
    """Return the report for `path`, which is added to `files` if the run did not include it."""
    report = next((file for file in files if Path(os.path.realpath(file.path)) == path), None)
    if report is None:
        files.insert(0 if first else len(files), report := FileReport(_make_relative_path(path)))
    return report


def _read_module_source(path: Path) -> Source:
    return read_source(path) if os.path.lexists(path) else decode_source(b"", path)


def _add_helpers_to_change(
    change: Change | None, path: Path, required_helpers: list[RequiredHelper], remaining: Sequence[Finding] = ()
) -> Change | None:
    """Return `change`, the run's change to the module's own code, with `required_helpers` added."""
    source = decode_source(change.after, path) if change else _read_module_source(path)
    rewrite = _extend_module_text(path, source.text, required_helpers, layout=True)
    if rewrite.text == source.text:
        return change
    after = source.encode_text(rewrite.text)
    change = change or Change(source.data, after, rewrite.text, [], list(remaining), created=not os.path.lexists(path))
    fixed, remaining = relocate_findings(change.fixed, rewrite), relocate_findings(change.left, rewrite)
    return replace(change, after=after, text=rewrite.text, fixed=fixed, left=remaining)


def _extend_module_text(path: Path, text: str, required_helpers: list[RequiredHelper], layout: bool) -> Rewrite:
    from trt_codemod.rewriter.helpers.module_extension import extend_helper_module

    return extend_helper_module(path, text, required_helpers, layout)
