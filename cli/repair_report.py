"""The report of `repair`, as text."""

import io
from collections.abc import Iterator
from pathlib import Path

import click

from trt_codemod.cli import text_output, verify_report
from trt_codemod.cli.terminal import format_count, replace_control_characters
from trt_codemod.repairer.report import NO_FIX_LEFT, RepairEdit, RepairReport
from trt_codemod.verifier.protocol.messages import format_relative_path

_MAX_MESSAGE_LENGTH = 200
_FLAGS = {"opset": "--opset {}", "fold_batch_norm": "--fold-batch-norm", "fold_sizes": "--fold-sizes"}


def render_report(report: RepairReport, *, show_patch: bool) -> str:
    """If `show_patch`, include a patch that was not written."""
    lines = [line for edit in report.edits for line in (*format_edit(edit), "")]
    lines += verify_report.format_details(report.verification)
    untried = "No rule offers a fix for that line" if report.stopped == NO_FIX_LEFT else "No fix was tried yet"
    for route, tried in report.tried.items():
        lines += ["", f"Tried on {route}:" if tried else f"{untried} on {route}."]
        lines += [f"  {candidate.what}: {_truncate_message(candidate.result)}" for candidate in tried]
    if show_patch and report.edits and not (report.written or report.patch_file):
        lines += ["", "The patch so far:" if report.stopped else "The patch:"]
        lines += format_patch(report.patch() + report.library_patch())
    return "\n".join([*lines, "", *_format_footer(report)])


def format_edit(edit: RepairEdit) -> Iterator[str]:
    location = click.style(f"{format_relative_path(edit.path)}:{edit.line}", bold=True)
    yield f"{location}: {edit.rule}: {replace_control_characters(edit.message)}"
    if edit.cured:
        yield f"  without it: {_truncate_message(edit.cured)}"
    if edit.assumes:
        yield f"  {click.style('assumes', fg='yellow')} that {replace_control_characters(edit.assumes)}"
    if edit.restricts_inputs:
        yield "  the engine is wrong for other inputs; eager PyTorch does not change"


def format_patch(patch: bytes) -> list[str]:
    return [text_output.format_diff_line(line) for line in io.BytesIO(patch)]


def _format_footer(report: RepairReport) -> Iterator[str]:
    for edit in report.needs_consent:
        yield (
            f"The edit at {format_relative_path(edit.path)}:{edit.line} limits the inputs for which the engine is "
            "right. Agree to it at a terminal, or with --review or --unsafe-fixes."
        )
    if report.stopped:
        yield f"Stopped after {format_count(report.compiles, 'compile')}: {report.stopped}."
    if report.written:
        yield f"Wrote {', '.join(format_relative_path(str(path)) for path in report.written)}."
    elif not report.patch_file:
        is_correct = report.exit_code == 0 and not report.edits
        yield "The source needs no edit." if is_correct else "No file was changed."
    if report.patch_file:
        packages = ", ".join(f'"{name}"' for name in report.libraries)
        yield f"Wrote the edits for installed packages to {report.patch_file}. Import and export the model inside:"
        yield f'    with trt_codemod.patched({packages}, patch="{report.patch_file.as_posix()}"):'
    elif report.changes.files and not report.written and report.changes.patch_folder != Path.cwd():
        yield f"The patch applies in {report.changes.patch_folder}"
    named_keys = {key for settings in report.verification.required_settings.values() for key in settings}
    if settings := {key: value for key, value in report.settings.items() if key not in named_keys}:
        flags = (_FLAGS.get(key, f"--setting {key}={{}}").format(value) for key, value in settings.items())
        yield click.style(f"No edit fixed it all. The verdict holds only with {' '.join(flags)}.", bold=True)
    if report.verdict == "needs-consent":
        yield click.style("Not repaired: an edit needs your consent.", bold=True)
    else:
        yield verify_report.format_verdict(report.verification) + " No engine ran." * (
            report.verdict == "passed-on-cpu"
        )


def _truncate_message(message: str) -> str:
    return replace_control_characters(
        message if len(message) <= _MAX_MESSAGE_LENGTH else f"{message[: _MAX_MESSAGE_LENGTH - 3]}..."
    )
