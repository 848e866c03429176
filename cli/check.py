"""`trt-codemod check`."""

from typing import Any

import click

from trt_codemod.api import lint
from trt_codemod.cli import text_output
from trt_codemod.cli.lint_options import LintInput, add_run_options, exit_with_report, require_tracked_option

FORMATS = ("text", "concise", "json", "github", "sarif")


@click.command()
@add_run_options
@click.option("--format", "--output-format", "style", type=click.Choice(FORMATS), default="text", help="Default: text.")
@click.option("--exit-zero", is_flag=True, help="Exit 0 even with findings.")
@click.option("--add-suppressions", is_flag=True, help="Write a suppression comment for each finding.")
@require_tracked_option
def check(
    paths: tuple[str, ...],
    stdin_filename: str | None,
    style: str,
    exit_zero: bool,
    add_suppressions: bool,
    require_tracked_helpers: bool,
    **choices: Any,
) -> None:
    """Report code that TensorRT rejects or gets wrong.

    PATH is a file, a directory, or - for standard input; by default the working directory.
    Exits 0 when clean, 1 with findings, 2 on an error.
    """
    source = LintInput.from_arguments(paths, stdin_filename)
    report = source.run_linter(lint.add_suppressions if add_suppressions else lint.check, **choices)
    if add_suppressions:
        click.echo(text_output.format_suppression_summary(report), err=style not in ("text", "concise"))
        for file in report.files:
            file.findings = file.change.left if file.change else file.findings
    if require_tracked_helpers:
        lint.add_tracking_errors(report, source.paths, choices)
    if style in ("text", "concise"):
        lines = text_output.format_check_report(report, frames=style == "text")
    else:
        from trt_codemod.cli.machine_output import FORMATTERS

        lines = FORMATTERS[style](report)
    for line in lines:
        click.echo(line)
    exit_with_report(report, has_findings=bool(report.findings) and not exit_zero, show_notes=style == "text")
