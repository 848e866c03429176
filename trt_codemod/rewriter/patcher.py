"""Turns fixes into a patch, with their helpers, imports and formatting, and upgrades the helpers of earlier runs.

`check` imports this file and `inline_definitions`. The rest, with LibCST and ruff, loads only for a rewrite.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from trt_codemod.analysis.index.module_summary import Module
from trt_codemod.analysis.index.source_provider import SourceProvider
from trt_codemod.codemods.emit.registry import TargetSelection
from trt_codemod.codemods.migrations.outdated_helper import OUTDATED
from trt_codemod.config.helper_module import locate_helper_module
from trt_codemod.config.options import Options
from trt_codemod.core.available_fix import AvailableFix, HelperUpgrade
from trt_codemod.core.findings import Effect, Finding
from trt_codemod.core.positions import IndexedText
from trt_codemod.rewriter.helpers.inline_definitions import (
    HelperPlan,
    InlineHelper,
    find_immovable_helpers,
    find_inline_helpers,
    merge_targets,
)
from trt_codemod.rewriter.result import Rewrite, build_rewrite

if TYPE_CHECKING:
    from trt_codemod.rewriter.formatting.config import StyleCache
    from trt_codemod.rewriter.helpers.shared_module import HelperImport, HelperModule


class ProjectFile(NamedTuple):
    path: Path
    """As the user named it."""
    text: str
    module: Module
    sources: SourceProvider
    """The enclosing project."""


class Patcher:
    """Caches the helper module and the style of each directory for one run."""

    def __init__(self, options: Options, get_helper_targets: Callable[[str], TargetSelection]) -> None:
        """`get_helper_targets` returns the targets that the helper with a given name must support."""
        self._options = options
        self._get_helper_targets = get_helper_targets

    @cached_property
    def _helper_module(self) -> HelperModule | None:
        if (path := locate_helper_module(self._options)) is None:
            return None
        from trt_codemod.rewriter.helpers.shared_module import HelperModule

        return HelperModule(path)

    @cached_property
    def _styles(self) -> StyleCache:
        from trt_codemod.rewriter.formatting.config import StyleCache

        return StyleCache()

    def check_helpers(self, file: ProjectFile) -> dict[Finding, HelperUpgrade | None]:
        """Return a finding for each inline helper that is outdated, edited or belongs in the helper module."""
        inline_helpers = {} if OUTDATED.name in self._options.ignore else find_inline_helpers(file.module)
        helper_import = self._resolve_helper_import(file, may_extend=True) if inline_helpers else None
        immovable = find_immovable_helpers(inline_helpers)
        findings: dict[Finding, HelperUpgrade | None] = {}
        for name, inlined in inline_helpers.items():
            required_targets = self._get_helper_targets(inlined.helper.name)
            effect: Effect = "wrong"
            if inlined.is_edited:
                problem = "has been edited, so it cannot be kept up to date"
            elif not inlined.current_selections:
                problem = "was written by an earlier release, and has been corrected since"
            elif not inlined.supports_targets(required_targets):
                problem = f"was written without the code for {_format_missing_targets(inlined, required_targets)}"
            elif helper_import and name not in immovable:
                problem, effect = f"belongs in the helper module, {helper_import.import_path}", "fallback"
            else:
                continue
            finding = self._create_finding(file, inlined, f"the helper `{name}` {problem}", effect)
            findings[finding] = (
                None
                if inlined.targets is None
                else HelperUpgrade(name, merge_targets(inlined.targets, required_targets))
            )
        return findings

    def _create_finding(self, file: ProjectFile, inlined: InlineHelper, message: str, effect: Effect) -> Finding:
        line, name = inlined.function.node.lineno, inlined.function.name
        column = max(file.module.lines[line - 1].find(name), 0) + 1
        return Finding(
            str(file.path),
            line,
            column,
            line,
            column + len(name),
            OUTDATED.name,
            message,
            self._options.targets,
            effect,
            fix=None if inlined.is_edited else "safe",
            reason="upgrading it would undo the edit" * inlined.is_edited,
            advice=OUTDATED.advice * inlined.is_edited,
        )

    def _resolve_helper_import(self, file: ProjectFile, may_extend: bool) -> HelperImport | None:
        helper_module = self._helper_module
        return helper_module.resolve_import(file.module, file.sources, may_extend) if helper_module else None

    def apply_fixes(
        self,
        file: ProjectFile,
        available_fixes: Mapping[Finding, AvailableFix | HelperUpgrade],
        remaining: list[Finding],
        shared: bool,
        layout: bool,
    ) -> Rewrite:
        """`FileAnalysis.apply_fixes` explains `shared` and `layout`."""
        from trt_codemod.rewriter.file_editor import FileEditor
        from trt_codemod.rewriter.import_blocks import ModuleHeader
        from trt_codemod.rewriter.splice import get_edit_span

        module, text, helper_import = file.module, IndexedText(file.text), self._resolve_helper_import(file, shared)
        upgrades = [
            available_fix for available_fix in available_fixes.values() if isinstance(available_fix, HelperUpgrade)
        ]
        plan = _plan_helper_changes(find_inline_helpers(module), upgrades, helper_import)
        changed_helpers = {*plan.upgrades, *plan.relocations}
        # A helper that has lost its docstring is analysed as the user's code, but its upgrade replaces all of it.
        fixes = {
            finding: available_fix
            for finding, available_fix in available_fixes.items()
            if isinstance(available_fix, AvailableFix)
            and (available_fix.scope.function.owner or available_fix.scope.function.name not in changed_helpers)
        }
        offsets = {finding: get_edit_span(available_fix.fix.edit, text)[0] for finding, available_fix in fixes.items()}
        offsets |= {
            finding: text.line_starts[finding.line - 1]
            for finding, available_fix in available_fixes.items()
            if isinstance(available_fix, HelperUpgrade) and available_fix.name in changed_helpers
        }
        remaining = sorted({*remaining, *available_fixes.keys() - offsets.keys()})
        if not offsets:
            return Rewrite(file.text, [], remaining)
        header = ModuleHeader(module, text, min(finding.line for finding in offsets))
        style = self._styles.get_style(module.path, file.text) if layout else None
        editor = FileEditor(module, text, header, plan, helper_import, style)
        if self._helper_module and module.path == self._helper_module.path:  # Other files may import its helpers.
            for name in plan.inline_helpers:
                editor.names.retain_name(name)
        elif changed_helpers:
            editor.retain_used_helpers(file.sources)
        text_edits = editor.build_text_edits(_merge_fixes(list(fixes.values())), file.sources)
        return build_rewrite(text, text_edits, offsets, remaining, tuple(dict.fromkeys(editor.names.required_helpers)))


def _format_missing_targets(inlined: InlineHelper, required_targets: TargetSelection) -> str:
    return " and ".join(target for target in required_targets if target not in (inlined.targets or ()))


def _plan_helper_changes(
    inline_helpers: Mapping[str, InlineHelper], requested: list[HelperUpgrade], helper_import: HelperImport | None
) -> HelperPlan:
    immovable = find_immovable_helpers(inline_helpers)
    relocations = {
        name: targets
        for name, targets in requested
        if helper_import and name not in immovable and helper_import.can_provide(inline_helpers[name].helper, targets)
    }
    upgrades = {
        name: targets
        for name, targets in requested
        if name not in relocations and not inline_helpers[name].supports_targets(targets)
    }
    return HelperPlan(inline_helpers, upgrades, relocations)


def _merge_fixes(available_fixes: list[AvailableFix]) -> list[AvailableFix]:
    """Substitute a merged fix for the individual ones if all of its violations are selected."""
    selected_counts = Counter(available_fix.fix.merged for available_fix in available_fixes)
    fixes = {
        merged.fix
        if (merged := available_fix.fix.merged) and selected_counts[merged] == merged.violation_count
        else available_fix.fix: available_fix
        for available_fix in available_fixes
    }
    return [available_fix._replace(fix=fix) for fix, available_fix in fixes.items()]
