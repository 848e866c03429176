"""Looks up the helpers that this release or an earlier one emits, and recognises them in a user's file."""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import combinations

from trt_codemod.analysis.inference.interprocedural import HelperResult
from trt_codemod.codemods import RULES
from trt_codemod.codemods.migrations import released_helpers
from trt_codemod.core.edits import Helper
from trt_codemod.core.routes import TARGETS, Target
from trt_codemod.core.rule import Rule

TargetSelection = tuple[Target, ...]

TARGET_SELECTIONS: list[TargetSelection] = [
    targets for count in range(len(TARGETS), 0, -1) for targets in combinations(TARGETS, count)
]
"""Every nonempty subset of the targets, the largest first."""


def index_helpers_by_name(helpers: Iterable[Helper]) -> dict[str, Helper]:
    return {needed.name: needed for helper in helpers for needed in helper.walk_dependencies()}


@cache
def get_emitted_helpers() -> Mapping[str, Helper]:
    """The helpers that the rules emit. Of a family, only the members that the rules list."""
    return index_helpers_by_name(helper for rule in RULES.values() for helper in rule.helpers)


@cache
def find_helper(name: str) -> Helper | None:
    """Return the helper that this release emits as `name`, ignoring underscores appended to avoid a collision."""
    name = name.rstrip("_")
    helper = _look_up_helper(get_emitted_helpers(), name)
    if helper is None and released_helpers.is_released(name):
        from trt_codemod.codemods.migrations.retired_helpers import RETIRED_HELPERS

        return _look_up_helper(index_helpers_by_name(RETIRED_HELPERS), name)
    return helper


def _look_up_helper(helpers: Mapping[str, Helper], name: str) -> Helper | None:
    members = (helper.family_lookup(name) for helper in helpers.values() if helper.family_lookup)
    return helpers.get(name) or next(filter(None, members), None)


def is_emitted_by(rule: Rule, name: str) -> bool:
    return _look_up_helper(index_helpers_by_name(rule.helpers), name) is not None


def find_helper_result(name: str, docstring: str) -> HelperResult | None:
    """Return the result model of the function `name`, or None if it is not a helper."""
    helper = find_helper(name) if name.startswith("_") else None
    return helper.result if helper and has_docstring(helper, docstring) else None


def has_docstring(helper: Helper, docstring: str) -> bool:
    """Whether this release or an earlier one writes the helper with that docstring, line breaks aside."""
    normalized = " ".join(docstring.split())
    return normalized == helper.docstring or normalized in released_helpers.get_docstrings(helper.name)


@cache
def get_selections_by_digest(helper: Helper) -> Mapping[str, list[TargetSelection]]:
    """Map the digest of each variant of `helper` to the target selections that produce it."""
    from trt_codemod.analysis.index.module_summary import parse_source
    from trt_codemod.analysis.syntax.digest import compute_helper_digest

    by_source: dict[str, list[TargetSelection]] = {}
    for targets in TARGET_SELECTIONS:
        by_source.setdefault(helper.specialize_for_targets(targets).source, []).append(targets)
    return {compute_helper_digest(parse_source(source).body[0]): selections for source, selections in by_source.items()}
