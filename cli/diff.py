"""`trt-codemod diff`."""

import io
import sys
from pathlib import Path
from typing import Any

import click

from trt_codemod.api import lint
from trt_codemod.cli import terminal, text_output
from trt_codemod.cli.lint_options import LintInput, add_run_options, exit_with_report


@click.command()
@add_run_options
def diff(paths: tuple[str, ...], stdin_filename: str | None, **choices: Any) -> None:
    """Print the edits of `apply` as a patch.

    `git apply` accepts it. Exits 0 with no edits, 1 with a patch, 2 on an error.
    """
    report = LintInput.from_arguments(paths, stdin_filename).run_linter(lint.diff, **choices)
    patch = report.patch()
    if sys.stdout.isatty():
        for line in io.BytesIO(patch):
            click.echo(text_output.format_diff_line(line))
    else:
        terminal.write_bytes(patch)
    if report.fixed or report.left:
        click.echo(text_output.format_change_summary(report, "Would fix"), err=True)
    if patch and report.patch_folder != Path.cwd():
        click.echo(f"The patch applies in {report.patch_folder}", err=True)
    exit_with_report(report, has_findings=bool(patch))
