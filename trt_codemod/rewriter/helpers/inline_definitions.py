"""Finds the helpers that earlier runs wrote into a file, and classifies them as current, outdated or edited."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from trt_codemod.analysis.index.module_summary import Function, Import, Module
from trt_codemod.codemods.emit import registry
from trt_codemod.codemods.emit.registry import TargetSelection
from trt_codemod.codemods.migrations import released_helpers
from trt_codemod.core.edits import Helper
from trt_codemod.core.routes import TARGETS, Target


class InlineHelper(NamedTuple):
    """The definition of a helper in a user's file."""

    function: Function
    helper: Helper
    """The helper that this release defines with that name."""
    targets: TargetSelection | None
    """The largest selection of targets that produces its text. None if the user has edited it."""
    current_selections: Sequence[TargetSelection] = ()
    """The selections of targets for which this release writes the same text."""
    released_targets: TargetSelection = ()
    """The targets for which an earlier release wrote the same text. A correction for one of them may be missing."""

    @property
    def is_edited(self) -> bool:
        return self.targets is None

    @property
    def referenced_names(self) -> set[str]:
        return {node.id for node in ast.walk(self.function.node) if isinstance(node, ast.Name)}

    def supports_targets(self, targets: Iterable[Target]) -> bool:
        return any(map(set(targets).issubset, self.current_selections))


class HelperPlan(NamedTuple):
    """The inline helpers of a file, and for each one that a rewrite changes, the targets that it must support."""

    inline_helpers: Mapping[str, InlineHelper]
    upgrades: Mapping[str, TargetSelection]
    relocations: Mapping[str, TargetSelection]
    """The helpers that move to the helper module."""


def merge_targets(*selections: Iterable[Target]) -> TargetSelection:
    selected = {target for selection in selections for target in selection}
    return tuple(target for target in TARGETS if target in selected)


def find_inline_helpers(module: Module) -> dict[str, InlineHelper]:
    """Return the inline helpers of `module` by name."""
    inline_helpers = {}
    for name, function in module.definitions.items():
        helper = registry.find_helper(name) if name.startswith("_") else None
        if helper and isinstance(function, Function) and (inlined := _identify_helper(function, helper)):
            inline_helpers[name] = inlined
    return {
        name: inlined
        if inlined.current_selections or inlined.is_edited
        else inlined._replace(targets=_infer_targets(name, inline_helpers))
        for name, inlined in inline_helpers.items()
    }


def _infer_targets(name: str, inline_helpers: Mapping[str, InlineHelper]) -> TargetSelection:
    """Return the targets of the helper `name`. Its text may support all targets while its callees do not."""
    names, targets = [name], set(TARGETS)
    for callee in names:
        targets.intersection_update(inline_helpers[callee].targets or TARGETS)
        names += (inline_helpers[callee].referenced_names & inline_helpers.keys()).difference(names)
    return merge_targets(targets) or TARGETS


def _identify_helper(function: Function, helper: Helper) -> InlineHelper | None:
    """Return None for a user's function that only shares the name of `helper`."""
    from trt_codemod.analysis.syntax.digest import compute_helper_digest

    node, module = function.node, function.module
    digest = compute_helper_digest(
        node, [name for name, source in module.imports.items() if source == Import(0, "torch")]
    )
    # A helper under a condition, or one whose name is rebound, may not be the function that a call runs.
    is_final_binding = node.col_offset == 0 and function.name not in module.constants
    released_targets = released_helpers.find_targets(helper.name, digest) or ()
    if is_final_binding and (selections := registry.get_selections_by_digest(helper).get(digest)):
        return InlineHelper(function, helper, selections[0], selections, released_targets)
    if is_final_binding and released_targets:
        return InlineHelper(function, helper, released_targets, (), released_targets)
    return (
        InlineHelper(function, helper, None) if registry.has_docstring(helper, ast.get_docstring(node) or "") else None
    )


def find_immovable_helpers(inline_helpers: Mapping[str, InlineHelper]) -> set[str]:
    """Return the edited helpers and their callers. Moving one to the helper module would lose the edit."""
    immovable = {name for name, inlined in inline_helpers.items() if inlined.is_edited}
    while immovable and (
        callers := {
            name
            for name, inlined in inline_helpers.items()
            if name not in immovable and inlined.referenced_names & immovable
        }
    ):
        immovable |= callers
    return immovable
