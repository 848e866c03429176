"""`trt-codemod verify`. Nothing here imports torch: the work is done in child processes."""

import json
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from trt_codemod.cli.options import add_deployment_options, add_rule_options, combine_options, paths_argument
from trt_codemod.config.options import Options

_DIRECTORY = click.Path(file_okay=False, path_type=Path)

add_build_options = combine_options(
    click.argument("recipe"),
    paths_argument,
    add_rule_options,
    add_deployment_options,
    click.option("--input", "inputs", multiple=True, metavar="SHAPE", help="As in 1..8x3x256..1024/32x640:float16."),
    click.option("--cpu", is_flag=True, help="Run only the checks that need no GPU."),
    click.option(
        "--exporter",
        type=click.Choice(["torchscript", "dynamo", "both"]),
        default="both",
        help="For onnx. Default: both.",
    ),
    click.option("--opset", type=int, metavar="N", help="The ONNX opset to export."),
    click.option(
        "--setting",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        help="For Torch-TensorRT or TensorRT's builder. Repeatable.",
    ),
    click.option("--atol", type=float, help="Absolute tolerance, in place of the measured one."),
    click.option("--rtol", type=float, help="Relative tolerance, in place of the measured one."),
    click.option("--fold-batch-norm", is_flag=True, help="Turn batch norm into a scale and a shift before compiling."),
    click.option("--fold-sizes", is_flag=True, help="On trace, record sizes as constants. For fixed shapes only."),
    click.option("--narrow/--no-narrow", default=True, help="Compile submodels to find a failing line."),
    click.option("--reproducer", type=_DIRECTORY, metavar="DIR", help="Write a standalone script for each failure."),
    click.option("--save", type=_DIRECTORY, metavar="DIR", help="Keep each engine and ONNX file that passes."),
    click.option(
        "--timeout", type=click.IntRange(1), default=600, metavar="SECONDS", help="Per compile. Default: 600."
    ),
    click.option("--jobs", "-j", type=click.IntRange(1), metavar="N", help="Compiles at a time. Default: up to 8."),
)
"""The parameters that `verify` and `repair` share. The options have the names of `VerifyChoices`."""

add_output_options = combine_options(
    click.option("--format", "style", type=click.Choice(["text", "json"]), default="text", help="Default: text."),
    click.option("--quiet", "-q", is_flag=True, help="Show no progress."),
)


@click.command()
@add_build_options
@click.option("--no-rewrite", is_flag=True, help="Check the unmodified source.")
@click.option("--observe", is_flag=True, help="Give the rules the dtypes and ranks of a run, as `apply --recipe` does.")
@click.option("--against", metavar="REV", help="Take the original from this git revision.")
@click.option("--patch", metavar="FILE", help="Verify the edits of this saved patch, and make no others.")
@add_output_options
def verify(recipe: str, paths: tuple[str, ...], no_rewrite: bool, style: str, quiet: bool, **choices: Any) -> None:
    """Run a model through TensorRT, before and after the rewrite.

    RECIPE is a Python file with `Model` and `inputs()`, or `package.module:factory` with one --input for each
    argument. PATH is the source to rewrite, by default the recipe itself. No file is changed.

    Exits 0 if verified, 1 if failed, 2 on a usage error, and 3 if nothing failed but there is no GPU, no TensorRT,
    or no such route in the installed TensorRT.
    """
    from trt_codemod.api import verify as verifying
    from trt_codemod.cli.verify_report import render_report

    report = verifying.verify(
        recipe, paths, rewrite=not no_rewrite, progress=None if quiet else create_progress_printer(), **choices
    )
    click.echo(json.dumps(report.to_json(), indent=2) if style == "json" else render_report(report))
    click.get_current_context().exit(report.exit_code)


def verify_rewrites(
    recipe: str | Path,
    rewritten: Mapping[Path, str],
    options: Options,
    *,
    cpu: bool = False,
    precision: str | None = None,
) -> int:
    """For `apply --verify`. Prints the report, and returns the exit code. `precision` is that of the command line."""
    from trt_codemod.api.verify import verify_texts
    from trt_codemod.cli.verify_report import render_report

    report = verify_texts(recipe, rewritten, options, cpu=cpu, precision=precision, progress=create_progress_printer())
    click.echo(render_report(report))
    return report.exit_code


def create_progress_printer() -> Callable[[str], None]:
    """Prints each message on standard error, with the seconds since this call."""
    start = time.monotonic()
    return lambda message: click.secho(f"[{time.monotonic() - start:3.0f} s] {message}", dim=True, err=True)
