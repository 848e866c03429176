"""`trt-codemod rules` and `trt-codemod explain`."""

import codecs
import sys
from typing import Any

import click

from trt_codemod.cli import configuration_hints, reference, rule_page
from trt_codemod.cli.options import config_option, profile_option
from trt_codemod.cli.tables import format_text_table
from trt_codemod.codemods import find_rules_for_error
from trt_codemod.config.loader import load_settings
from trt_codemod.config.validation import build_unknown_name_error


@click.command()
@profile_option
@config_option
def rules(**choices: Any) -> None:
    """List the rules and the targets that need them."""
    options = load_settings((), **choices).options
    heading, *rows = format_text_table(reference.build_overview_rows(options))
    click.secho(heading, bold=True)
    click.echo(
        "\n".join([*rows, "", *reference.format_legend(), configuration_hints.format_profile_note(options.profile)])
    )


@click.command()
@click.argument("rule", required=False)
@click.option("--error", metavar="TEXT", help="A compiler's error message, or - to read a log from standard input.")
def explain(rule: str | None, error: str | None) -> None:
    """Describe a rule, or find the rules for an error.

    Shows the code before and after, and what was measured. Exits 1 when no rule matches the error.
    """
    if rule is not None and error is None:
        if rule not in rule_page.list_rule_names():
            raise build_unknown_name_error("rule", rule, sorted(rule_page.list_rule_names()))
        _show_page(rule)
    elif error is not None and rule is None:
        _show_matches(_read_log() if error == "-" else error)
    else:
        raise click.UsageError("Give either a rule or --error.")


def _show_page(name: str) -> None:
    blocks = (click.style(part, bold=True) if part.startswith("#") else part for part in rule_page.render_blocks(name))
    click.echo("\n\n".join(blocks))


def _show_matches(log: str) -> None:
    matches = find_rules_for_error(click.unstyle(log))
    if not matches:
        click.echo("No rule matches this error. `trt-codemod check` may still find its cause in the source.")
        click.get_current_context().exit(1)
    for rule in matches:
        click.echo(f"{click.style(rule.name, bold=True)}: {rule.summary}")
    click.echo(f"\nFind the lines with `trt-codemod check --select {','.join(rule.name for rule in matches)}`.")
    click.echo("`trt-codemod explain RULE` shows the fix.")


def _read_log() -> str:
    data = sys.stdin.buffer.read() if sys.stdin else b""
    # PowerShell saves redirected output as UTF-16.
    return data.decode("utf-16" if data.startswith(codecs.BOM_UTF16_LE) else "utf-8", errors="replace")
