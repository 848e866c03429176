"""Profiles of fictitious toolchains, as input for the code that reads them."""

from functools import cache
from pathlib import Path

from click.testing import CliRunner

import trt_codemod
from trt_codemod.analysis.syntax.digest import compute_code_digest
from trt_codemod.cli.main import main
from trt_codemod.codemods import RULES
from trt_codemod.core.routes import ROUTE_TARGETS
from trt_codemod.profiles.model import Profile, RouteResult, Toolchain
from trt_codemod.profiles.samples import get_sample_path
from trt_codemod.profiles.serialization import write_profile
from trt_codemod.verifier.probe.samples import Sample

TOOLCHAIN = Toolchain("1.0", "1.0", "1.0", False, "a GPU")
RIGHT = RouteResult("right", 1)
SPLIT = RouteResult("right", 2, ("aten::nonzero",))
WRONG = RouteResult("wrong", 1)
ERROR = RouteResult("error")


def build_results(**others):
    return dict.fromkeys(ROUTE_TARGETS, RIGHT) | {name.replace("_", "-"): result for name, result in others.items()}


@cache
def build_empty_measurement(name):
    """The digests of the rule's current sample and fixes, with no results."""
    return Sample.from_rule(RULES[name]).build_measurement()


def build_measurement(name, before, after=None):
    empty = build_empty_measurement(name)
    return empty._replace(
        before=before,
        fix_variants=tuple(variant._replace(after=after or build_results()) for variant in empty.fix_variants),
    )


def compute_rewrite_digest(name, **choices):
    """The digest of the rule's sample as a run with these choices rewrites it."""
    return compute_code_digest(trt_codemod.rewrite(get_sample_path(RULES[name]).read_text(), select=name, **choices))


def save_profile(rules, path="profile.json"):
    write_profile(Profile(TOOLCHAIN, rules), Path(path))
    return path


def invoke_cli(*arguments, **options):
    arguments = list(map(str, arguments))
    return CliRunner().invoke(main, arguments, catch_exceptions=False, prog_name="trt-codemod", **options)
