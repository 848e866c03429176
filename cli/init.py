"""`trt-codemod init`."""

import json
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trt_codemod.cli import configuration_hints, terminal
from trt_codemod.cli.options import add_deployment_options
from trt_codemod.config import validation
from trt_codemod.core.errors import CodemodError
from trt_codemod.core.routes import TARGETS
from trt_codemod.profiles.bundled import get_derived_files

if TYPE_CHECKING:
    from trt_codemod.scaffold.pre_commit import HookCommand
    from trt_codemod.scaffold.project_setup import GeneratedFile

_ROUTES = """\
How does the model get to TensorRT?
  dynamo  torch_tensorrt.compile(ir="dynamo"), Torch-TensorRT's default
  onnx    torch.onnx.export, then TensorRT's parser or trtexec
  script  torch.jit.script, then Torch-TensorRT (deprecated)
  trace   torch.jit.trace, then Torch-TensorRT (deprecated)"""


@click.command()
@click.argument("directory", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--target", multiple=True, metavar="TARGET", help=f"{', '.join(TARGETS)}. Repeatable. Default: ask.")
@click.option("--models", multiple=True, metavar="CLASSES", help="Limit findings to the code that these classes reach.")
@add_deployment_options
@click.option("--helper-module", metavar="MODULE", help="Default: a new module in your package.")
@click.option("--profile", metavar="NAME|FILE", help="Default: the bundled profile of the installed versions.")
@click.option("--pre-commit/--no-pre-commit", default=None, help="Add the hook to .pre-commit-config.yaml.")
@click.option(
    "--hook",
    type=click.Choice(["check", "apply"]),
    help="The hook's command; implies --pre-commit. Default: check, which changes no file.",
)
@click.option("--recipe/--no-recipe", default=None, help="Write trt_recipe.py, a recipe to fill in.")
def init(
    directory: Path | None, pre_commit: bool | None, hook: "HookCommand | None", recipe: bool | None, **choices: Any
) -> None:
    """Set up a project: configuration, hook and recipe.

    Writes [tool.trt-codemod] into pyproject.toml, and offers the pre-commit hook and a recipe. What these files
    already hold stays, except for a key that an option sets. Exits 0, or 2 on an error.
    """
    from trt_codemod.scaffold import project_setup  # Its parsers are slow to import, and --help imports every command.

    if hook is not None:
        if pre_commit is False:
            raise click.UsageError("--hook adds a pre-commit hook, which --no-pre-commit declines.")
        pre_commit = True
    setup = project_setup.ProjectSetup(directory)
    # A script that names the target must not wait for answers.
    is_interactive = bool(sys.stdin and sys.stdin.isatty())
    if not validation.parse_targets(choices["target"]) and "target" not in setup.table:
        is_interactive, choices["target"] = True, _ask_for_targets()
    keys = setup.compute_changed_keys(**choices)
    files, declined = [setup.generate_configuration(keys)], []
    for option, is_requested, generate, question in (
        (
            "--pre-commit",
            pre_commit,
            partial(setup.generate_hook_config, hook),
            "Add a pre-commit hook that reports findings?",
        ),
        (
            "--recipe",
            recipe,
            partial(setup.generate_recipe, keys),
            "Write a recipe to fill in, for `trt-codemod verify`?",
        ),
    ):
        if is_requested is None and _is_up_to_date(generate):
            continue
        if is_requested or (is_requested is None and is_interactive and _ask_confirmation(question)):
            files.append(generate())
        elif is_requested is None and not is_interactive:
            declined.append(option)
    for file in files:
        for warning in project_setup.write_generated_file(file):
            terminal.print_warning(warning)
        _print_file_status(file, keys if file is files[0] else {}, setup.table)
    _print_next_steps({**setup.table, **keys}, declined, {file.path.name: file for file in files if _is_modified(file)})


def _ask_for_targets() -> tuple[str, ...]:
    click.echo(_ROUTES)
    while (answer := terminal.read_answer("Route, or several with commas between them: ")) is not None:
        try:
            if targets := validation.parse_targets(answer.lower().split()):
                return targets
        except CodemodError as error:
            terminal.print_error(error)
    raise click.UsageError("No route was given. Name one, as in --target dynamo.")


def _ask_confirmation(question: str) -> bool:
    while (answer := (terminal.read_answer(f"{question} [y/N] ") or "n").lower()) not in ("y", "yes", "n", "no"):
        click.echo("Answer y or n.")
    return answer.startswith("y")


def _is_modified(file: "GeneratedFile") -> bool:
    return file.before != file.after


def _is_up_to_date(generate: Callable[[], "GeneratedFile"]) -> bool:
    try:
        return not _is_modified(generate())
    except CodemodError:  # It matters only if the user wants the file.
        return False


def _print_file_status(file: "GeneratedFile", keys: Mapping[str, Any], previous: Mapping[str, Any]) -> None:
    verb = "Kept" if not _is_modified(file) else "Wrote" if file.before is None else "Updated"
    click.echo(f"{verb} {terminal.escape_line_breaks(str(file.path))}")
    for key, value in keys.items():
        suffix = f"  (was {json.dumps(previous[key])})" if key in previous else ""
        click.echo(f"  {key} = {json.dumps(value)}{suffix}")


def _print_next_steps(table: Mapping[str, Any], declined: list[str], written: Mapping[str, "GeneratedFile"]) -> None:
    if "profile" not in table:
        terminal.print_note(
            "No bundled profile matches the installed versions, so a rule fires if any bundled toolchain needs it. "
            "`trt-codemod probe` measures your own toolchain."
        )
    elif derived_file := get_derived_files().get(table["profile"]):
        terminal.print_note(configuration_hints.format_profile_note(derived_file))
    if "helper-module" not in table:
        terminal.print_note("No Python files were found, so no helper module is set. --helper-module names one.")
    if "dynamic" not in table and "precision" not in table:
        terminal.print_note(
            "If sizes vary or you deploy in half precision, run this again with --dynamic or --precision fp16."
        )
    if declined:
        descriptions = {"--pre-commit": "adds the pre-commit hook", "--recipe": "writes a recipe to fill in"}
        terminal.print_note(
            "; ".join(f"`trt-codemod init {option}` {descriptions[option]}" for option in declined) + "."
        )
    click.echo("Next: `trt-codemod check` lists the findings, and `trt-codemod apply` fixes them.")
    if ".pre-commit-config.yaml" in written:
        click.echo("`pre-commit install` turns the hook on. It covers every finding in a file that a commit changes:")
        click.echo("`trt-codemod check --add-suppressions` baselines the existing ones.")
    for file in written.values():
        if file.path.suffix == ".py":
            click.echo(f"Fill in {file.path}, then run `trt-codemod verify {file.path} {file.path.parent}`.")
