"""Locates each rule's sample, and tells whether a measurement is of its current code."""

from functools import cache
from pathlib import Path

from trt_codemod import samples
from trt_codemod.analysis.syntax.digest import compute_code_digest
from trt_codemod.core.rule import Rule
from trt_codemod.profiles.model import RuleMeasurement


def get_sample_path(rule: Rule) -> Path:
    """Return the recipe that reproduces the rule's failure. It is the rule's example, test and GPU measurement."""
    return Path(samples.__file__).with_name(f"{rule.name.replace('-', '_')}.py")


def is_sample_current(rule: Rule, measurement: RuleMeasurement) -> bool:
    return measurement.digest == compute_sample_digest(get_sample_path(rule))


@cache
def compute_sample_digest(path: Path) -> str:
    return compute_code_digest(path.read_text(encoding="utf-8"))
