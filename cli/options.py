"""Options that several commands share."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from trt_codemod.config.options import PRECISIONS
from trt_codemod.core.routes import TARGETS

_Callback = Callable[..., Any]
_Decorator = Callable[[_Callback], _Callback]


def combine_options(*decorators: _Decorator) -> _Decorator:
    """Return a decorator that adds the parameters of all `decorators`, which --help lists in this order."""
    return lambda callback: reduce(lambda result, decorate: decorate(result), reversed(decorators), callback)


paths_argument = click.argument("paths", nargs=-1, metavar="[PATH]...")
target_option = click.option(
    "--target", multiple=True, metavar="TARGET", help=f"{', '.join(TARGETS)}. Repeatable. Default: all."
)
profile_option = click.option(
    "--profile",
    metavar="NAME|FILE",
    help="A bundled profile (2.11, 2.14, tensorrt-10, tensorrt-11), a file from `probe`, or none.",
)
config_option = click.option("--config", metavar="FILE", help="Use this TOML file, not the nearest pyproject.toml.")

add_rule_options = combine_options(
    target_option,
    click.option("--select", multiple=True, metavar="RULES", help="Run only these rules, or ALL."),
    click.option("--extend-select", multiple=True, metavar="RULES", help="Run these rules too."),
    click.option("--ignore", multiple=True, metavar="RULES", help="Skip these rules."),
    click.option("--unsafe-fixes/--no-unsafe-fixes", default=None, help="Include fixes that need a stated assumption."),
    click.option("--exclude", multiple=True, metavar="GLOBS", help="Skip these files and directories."),
    click.option(
        "--models", multiple=True, metavar="CLASSES", help="Only the code that these classes reach. Default: all."
    ),
    profile_option,
    click.option("--helper-module", metavar="MODULE", help="Keep the helpers in this module of your package."),
    config_option,
    click.option("--cache/--no-cache", default=None, help="Reuse the results for unchanged files. Default: on."),
)
"""Their names are keywords of `Configuration`."""

add_deployment_options = combine_options(
    click.option("--dynamic/--no-dynamic", default=None, help="The sizes of the inputs vary."),
    click.option(
        "--precision", type=click.Choice(PRECISIONS), help="The engine's precision. Default: the recipe's, or fp32."
    ),
)
"""They describe the deployment. Some rules run only when one of them is set."""
