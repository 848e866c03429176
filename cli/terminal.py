"""Colour, progress and messages that work on any terminal."""

import io
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")
_PROGRESS_DELAY_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 20


def prepare_streams() -> None:
    """Characters that the terminal cannot show are escaped; by default they end the program."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # Started with the stream closed.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def get_colour_mode() -> bool | None:
    """None leaves it to whether the stream is a terminal."""
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR"):
        return True
    return False if os.environ.get("TERM") == "dumb" else None


def replace_control_characters(text: str) -> str:
    """Control characters in a source file must not reach the terminal."""
    return _CONTROL.sub(lambda match: " " if match[0] == "\f" else "?", text)


def escape_line_breaks(text: str) -> str:
    """For text that may hold a line break, such as a file's name, where each line of the output is one record."""
    return replace_control_characters(text.replace("\n", "\\n").replace("\r", "\\r"))


def format_count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def print_error(message: object) -> None:
    _print_message(click.style("error:", fg="red", bold=True), message)


def print_warning(message: object) -> None:
    _print_message(click.style("warning:", fg="yellow", bold=True), message)


def print_note(message: object) -> None:
    _print_message(click.style("note:", fg="blue", bold=True), message)


def _print_message(label: str, message: object) -> None:
    click.echo(f"{label} {replace_control_characters(' '.join(str(message).splitlines()))}", err=True)


def read_answer(question: str, *, err: bool = False) -> str | None:
    """The line that the user types, or None at the end of the input."""
    click.echo(click.style(question, fg="blue", bold=True), nl=False, err=err)
    line = sys.stdin.buffer.readline() if sys.stdin else b""
    if not line or not sys.stdin.isatty():  # No typed Enter has ended the question's line.
        click.echo(err=err)
    return line.decode(errors="replace").strip() if line else None


def write_bytes(data: bytes) -> None:
    """Writes to standard output with no translation of encoding or line endings."""
    sys.stdout.flush()
    view = memoryview(data)
    while view:  # Unbuffered output may take only a part.
        view = view[sys.stdout.buffer.write(view) :]
    sys.stdout.buffer.flush()


@contextmanager
def show_progress_bar(unit: str = "files") -> Iterator[Callable[[int, int], None] | None]:
    """A callback that draws a bar on a terminal's standard error once a run has exceeded the delay."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield None
        return
    next_draw_time = time.monotonic() + _PROGRESS_DELAY_SECONDS
    drawn = ""

    def update_progress(done: int, total: int) -> None:
        nonlocal next_draw_time, drawn
        if time.monotonic() >= next_draw_time:
            next_draw_time = time.monotonic() + _REDRAW_SECONDS
            drawn = f"[{'#' * (_BAR_WIDTH * done // total):<{_BAR_WIDTH}}] {done}/{total} {unit}"
            click.echo(f"\r{drawn}", nl=False, err=True)

    try:
        yield update_progress
    finally:
        if drawn:
            click.echo(f"\r{' ' * len(drawn)}\r", nl=False, err=True)
