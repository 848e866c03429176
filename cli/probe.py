"""`trt-codemod probe`. Nothing here imports torch: the work is done in child processes."""

from pathlib import Path

import click

from trt_codemod.cli import compatibility, tables, terminal
from trt_codemod.cli.options import target_option
from trt_codemod.codemods import RULES
from trt_codemod.config.loader import Configuration
from trt_codemod.core.routes import TARGETS


@click.command()
@click.option("--select", multiple=True, metavar="RULES", help="Measure only these rules. Default: all.")
@target_option
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    default="trt-profile.json",
    help="Default: trt-profile.json.",
)
@click.option("--jobs", "-j", type=click.IntRange(1), metavar="N", help="Compiles at a time. Default: up to 16.")
@click.option("--only-unmeasured", is_flag=True, help="Compile only code with no current result in the output file.")
def probe(
    select: tuple[str, ...], target: tuple[str, ...], output: Path, jobs: int | None, only_unmeasured: bool
) -> None:
    """Measure which rules this GPU and these versions need.

    Compiles each rule's sample before and after its fix, and writes a profile for --profile.
    With --select or --target it adds to the profile that is there. A trivial model is compiled
    first and last on each route, and nothing is written for a route on which it fails.

    Exits 0, 2 on an error, and 3 if there is no GPU or no TensorRT, or if no route works.
    """
    from trt_codemod.verifier.probe import runner as probing
    from trt_codemod.verifier.report import EXIT_CODES

    options = Configuration(select=select, target=target).resolve_default_settings().options
    rules = [rule for name, rule in RULES.items() if options.select is None or name in options.select]
    partial = len(rules) < len(RULES) or options.targets != TARGETS
    try:
        with terminal.show_progress_bar("compiles") as progress:
            result = probing.run_probe(
                rules,
                output,
                options.targets,
                partial=partial,
                only_unmeasured=only_unmeasured,
                workers=jobs,
                progress=progress,
            )
    except probing.NoTensorRT as error:
        terminal.print_error(error)
        click.get_current_context().exit(EXIT_CODES["no-tensorrt"])
    heading, *rows = tables.format_text_table(compatibility.build_rows(result.profile, result.profile.routes))
    click.secho(heading, bold=True)
    click.echo("\n".join([*rows, "", compatibility.LEGEND]))
    if result.failures:
        click.echo("\n".join(["", "After the fix:", *(f"  {failure}" for failure in result.failures)]))
    for warning in result.warnings:
        terminal.print_warning(warning)
    click.echo(f"\nMeasured on {result.profile.toolchain.format_versions()}.")
    click.echo(f'Wrote {output}. Use it with --profile, or with `profile = "{output}"` in [tool.trt-codemod].')
