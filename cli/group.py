"""The `trt-codemod` command: finds the subcommand, and turns failures into one line and an exit code."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any

import click

from trt_codemod.cli import terminal
from trt_codemod.core.errors import CodemodError
from trt_codemod.core.garbage_collection import throttle_garbage_collection

COMMANDS = {
    "init": "init",
    "check": "check",
    "diff": "diff",
    "apply": "apply",
    "review": "review",
    "verify": "verify",
    "repair": "repair",
    "probe": "probe",
    "rules": "rules",
    "explain": "rules",
}
"""From a command to the module in this package that defines it. Only that module is imported."""

ERROR = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        with throttle_garbage_collection():
            command: click.Command = getattr(import_module(f"trt_codemod.cli.{COMMANDS[cmd_name]}"), cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches

            if close_matches := get_close_matches(args[0], COMMANDS, n=1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {close_matches[0]!r}?")
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Without arguments, click shows the help by way of a usage error.
        with _handle_interrupt(ctx), _report_failures(ctx) if args else nullcontext():
            terminal.prepare_streams()
            ctx.color = terminal.get_colour_mode()
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _handle_interrupt(ctx), _report_failures(ctx):
            return super().invoke(ctx)


@contextmanager
def _handle_interrupt(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        click.echo("\nInterrupted.", err=True)
        ctx.exit(INTERRUPTED)


@contextmanager
def _report_failures(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except click.UsageError as failure:
        terminal.print_error(f"{failure.format_message()} (see `{(failure.ctx or ctx).command_path} --help`)")
        ctx.exit(ERROR)
    except CodemodError as failure:
        terminal.print_error(failure)
        ctx.exit(ERROR)
    except BrokenPipeError:
        _discard_stdout()
        ctx.exit(PIPE_CLOSED)
    except OSError as failure:  # Such as a full disk behind standard output.
        terminal.print_error(failure)
        _discard_stdout()
        ctx.exit(ERROR)


def _discard_stdout() -> None:
    """Python flushes standard output at exit, and would report the same failure again."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


@click.group("trt-codemod", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(None, "-V", "--version", package_name="trt-codemod", message="trt-codemod %(version)s")
def main() -> None:
    """Gets a PyTorch model through TensorRT by fixing its source."""
    # Skips the garbage collector's last traversal of every object at exit.
    atexit.register(gc.freeze)
