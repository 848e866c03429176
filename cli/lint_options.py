"""What `check`, `diff` and `apply` share: their arguments, standard input, and the errors at the end."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from trt_codemod.api.runtime_facts import RECIPE_TIMEOUT
from trt_codemod.cli import configuration_hints, terminal
from trt_codemod.cli.options import add_deployment_options, add_rule_options, combine_options, paths_argument
from trt_codemod.core.source import MAX_BYTES
from trt_codemod.linter.report import Report

STDIN = "-"

force_exclude_option = click.option("--force-exclude", is_flag=True, help="Skip excluded paths even when named.")
require_tracked_option = click.option(
    "--require-tracked-helpers/--no-require-tracked-helpers",
    default=lambda: os.environ.get("PRE_COMMIT") == "1",
    help="Fail while git lacks an imported helper module. Default: on under pre-commit.",
)
add_recipe_options = combine_options(
    click.option(
        "--recipe", metavar="FILE", help="Run this model on the CPU, to learn its dtypes, ranks and deployment."
    ),
    click.option("--recipe-timeout", type=float, metavar="SECONDS", help=f"Default: {RECIPE_TIMEOUT}."),
    click.option("--only-executed", is_flag=True, help="With --recipe: only the lines that the model executes."),
)
add_run_options = combine_options(
    paths_argument,
    add_rule_options,
    add_deployment_options,
    force_exclude_option,
    add_recipe_options,
    click.option("--stdin-filename", metavar="PATH", help="Read standard input, as if it were this file."),
    click.option("--jobs", "-j", type=click.IntRange(0), default=0, help="Processes. Default: by the size."),
)


@dataclass(frozen=True)
class LintInput:
    paths: tuple[str, ...]
    content: bytes | None = None
    """Standard input."""

    @classmethod
    def from_arguments(cls, paths: tuple[str, ...], stdin_filename: str | None = None) -> "LintInput":
        if "" in paths:  # An unset shell variable must not select the whole working directory.
            raise click.UsageError("A path is empty.")
        if STDIN not in paths and stdin_filename is None:
            return cls(paths or (".",))
        if set(paths) - {STDIN}:
            raise click.UsageError("Give either standard input or paths, not both.")
        if sys.stdin is None:
            raise click.UsageError("Standard input is closed.")
        return cls((stdin_filename or STDIN,), sys.stdin.buffer.read(MAX_BYTES + 1))

    def run_linter(self, function: Callable[..., Report], **choices: Any) -> Report:
        with terminal.show_progress_bar() as progress:
            return function(self.paths, content=self.content, progress=progress, **choices)


def print_diagnostics(report: Report) -> None:
    if not report.files:
        terminal.print_warning("no Python files found")
    for warning in report.warnings:
        terminal.print_warning(warning)
    for error in report.errors:
        terminal.print_error(error)


def exit_with_report(report: Report, *, has_findings: bool = False, show_notes: bool = True) -> None:
    for note in configuration_hints.generate_notes(report) if show_notes else ():
        terminal.print_note(note)
    print_diagnostics(report)
    click.get_current_context().exit(2 if report.errors else int(has_findings))
