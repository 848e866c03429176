"""`trt-codemod apply`."""

import sys
from pathlib import Path
from typing import Any

import click

from trt_codemod.api import lint
from trt_codemod.api.runtime_facts import RecipeOptions
from trt_codemod.cli import terminal, text_output
from trt_codemod.cli.lint_options import (
    LintInput,
    add_run_options,
    exit_with_report,
    print_diagnostics,
    require_tracked_option,
)
from trt_codemod.config.loader import filter_choices, load_settings
from trt_codemod.linter.report import Report


@click.command()
@add_run_options
@click.option(
    "--verify",
    "verify",
    metavar="RECIPE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Write only if `verify` passes with this recipe.",
)
@click.option("--cpu", is_flag=True, help="With --verify: only the stages that need no GPU.")
@require_tracked_option
def apply(
    paths: tuple[str, ...],
    stdin_filename: str | None,
    verify: Path | None,
    cpu: bool,
    require_tracked_helpers: bool,
    **choices: Any,
) -> None:
    """Rewrite files in place, and list the remaining findings.

    With - as PATH, rewrites standard input to standard output.
    Exits 0, or 2 on an error. When --verify does not pass, exits with its code.
    """
    if verify is None and cpu:
        raise click.UsageError("--cpu needs --verify.")
    source = LintInput.from_arguments(paths, stdin_filename)
    if verify is not None and source.content is not None:
        raise click.UsageError("--verify needs files, not standard input.")
    explicit_precision = choices["precision"]
    if verify is not None:
        # The rules must prepare the model for the sizes and the precision at which it is then verified.
        choices |= RecipeOptions(verify).infer_choices(filter_choices(choices))
    report = source.run_linter(lint.diff, **choices)
    if verify is not None:
        from trt_codemod.cli.verify import verify_rewrites

        options = load_settings(source.paths, **choices).options
        if code := verify_rewrites(verify, report.rewritten, options, cpu=cpu, precision=explicit_precision):
            print_diagnostics(report)
            click.echo("Nothing was written, because the rewrite is not verified.", err=True)
            click.get_current_context().exit(code)
    if source.content is None:
        report = lint.write(report)
    else:
        _write_stdout_result(report, source.content)
    for line in text_output.format_apply_report(report):
        click.echo(line, err=source.content is not None)
    if require_tracked_helpers:
        lint.add_tracking_errors(report, source.paths, choices)
    exit_with_report(report)


def _write_stdout_result(report: Report, content: bytes) -> None:
    """An editor replaces its buffer with the output, so input that cannot be rewritten is output unchanged."""
    terminal.write_bytes(next((file.change.after for file in report.files if file.change), content))
    while not sys.stdin.isatty() and (chunk := sys.stdin.buffer.read(1 << 20)):
        terminal.write_bytes(chunk)
