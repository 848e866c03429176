"""`trt-codemod repair`. Nothing here imports torch: the work is done in child processes."""

import json
import sys
from typing import TYPE_CHECKING, Any

import click

from trt_codemod.cli import terminal
from trt_codemod.cli.verify import add_build_options, add_output_options, create_progress_printer

if TYPE_CHECKING:
    from trt_codemod.api.repair import RepairEdit


@click.command()
@add_build_options
@click.option("--diff", is_flag=True, help="Print the patch, and change no file.")
@click.option("--review", is_flag=True, help="Ask about each edit.")
@click.option("--max-seconds", type=float, metavar="N", help="Timeout of the search. Default: 1800.")
@click.option("--max-compiles", type=int, metavar="N", help="Stop after this many compiles. Default: 200.")
@click.option("--patch-file", metavar="FILE", help="For edits to installed packages. Default: trt-codemod.patch.")
@add_output_options
def repair(recipe: str, paths: tuple[str, ...], diff: bool, style: str, quiet: bool, **choices: Any) -> None:
    """Edit a model until its engine is right.

    Compiles, finds the line that fails, tries the fixes for it, and keeps only the edits that are needed. RECIPE is as
    for `verify`. PATH is the source that it may edit, by default the recipe itself. The targets default to dynamo and
    onnx. Files are written only after the result has passed on inputs that the search did not use.

    Exits 0 if verified, 1 if a failure remains or an edit needs consent, 2 on an error, and 3 if nothing failed but
    there is no GPU or no TensorRT.
    """
    from trt_codemod.api import repair as repairing
    from trt_codemod.cli.repair_report import render_report

    for name in ("max_seconds", "max_compiles", "patch_file"):
        if choices[name] is None:
            del choices[name]
    ask = _confirm_edit if choices["review"] or (sys.stdin and sys.stdin.isatty()) else None
    report = repairing.repair(
        recipe, paths, write=not diff, ask=ask, progress=None if quiet else create_progress_printer(), **choices
    )
    if style == "json":
        click.echo(json.dumps(report.to_json(), indent=2))
    else:
        click.echo(render_report(report, show_patch=not diff), err=diff)
        if diff:
            terminal.write_bytes(report.patch() + report.library_patch())
    for error in report.errors:
        terminal.print_error(error)
    click.get_current_context().exit(report.exit_code)


def _confirm_edit(edit: "RepairEdit") -> bool:
    """On standard error, as standard output may be a patch or JSON."""
    from trt_codemod.cli.repair_report import format_edit, format_patch

    click.echo("\n".join(["", *format_edit(edit), *format_patch(edit.diff.encode())]), err=True)
    while (answer := terminal.read_answer("Keep this edit [y,n]? ", err=True)) is not None:
        if answer.lower() in ("y", "yes", "n", "no"):
            return answer.lower().startswith("y")
    return False
