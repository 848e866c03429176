"""Adds helpers to the text of the helper module, and upgrades their dependencies."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from trt_codemod.codemods.emit import registry
from trt_codemod.core.positions import IndexedText
from trt_codemod.project.boundaries import ProjectBounds
from trt_codemod.project.summary_index import ProjectFiles
from trt_codemod.rewriter.file_editor import FileEditor
from trt_codemod.rewriter.formatting.config import StyleCache
from trt_codemod.rewriter.helpers.inline_definitions import HelperPlan, find_inline_helpers, merge_targets
from trt_codemod.rewriter.helpers.shared_module import summarise_helper_module
from trt_codemod.rewriter.import_blocks import ModuleHeader
from trt_codemod.rewriter.result import RequiredHelper, Rewrite, build_rewrite

_MODULE_DOCSTRING = '"""Stand-ins for PyTorch operations that TensorRT rejects or gets wrong."""\n'


def extend_helper_module(path: Path, old: str, required_helpers: Sequence[RequiredHelper], layout: bool) -> Rewrite:
    """The user's code in the module keeps its bytes, and new helpers follow it."""
    text = IndexedText(old if old.strip() else _MODULE_DOCSTRING)
    if not text.text.endswith(("\n", "\r")):
        text = IndexedText(text.text + text.get_newline(len(text.line_starts)))
    module = summarise_helper_module(path, text.text)
    inline_helpers = find_inline_helpers(module)
    helpers = {
        request.name: helper for request in sorted(required_helpers) if (helper := registry.find_helper(request.name))
    }
    targets = {
        name: merge_targets(*(request.targets for request in required_helpers if request.name == name))
        for name in helpers
    }
    required_targets: dict[str, registry.TargetSelection] = {}
    for name, helper in helpers.items():
        for dependency in helper.specialize_for_targets(targets[name]).walk_dependencies():
            required_targets[dependency.name] = merge_targets(required_targets.get(dependency.name, ()), targets[name])
    upgrades = {
        name: merge_targets(inlined.targets, required_targets[inlined.helper.name])
        for name, inlined in inline_helpers.items()
        if inlined.targets
        and inlined.helper.name in required_targets
        and not inlined.supports_targets(required_targets[inlined.helper.name])
    }
    if not upgrades and helpers.keys() <= inline_helpers.keys():
        return Rewrite(old, [], [])
    style = StyleCache().get_style(path, text.text) if layout else None
    if style and not old.strip():
        text.indent_unit = style.indent
    editor = FileEditor(module, text, ModuleHeader(module, text), HelperPlan(inline_helpers, upgrades, {}), None, style)
    for name in inline_helpers:
        editor.names.retain_name(name)
    for name, helper in helpers.items():
        if name not in inline_helpers:
            editor.names.define_helper(name, helper, targets[name])
    text_edits = editor.build_text_edits([], ProjectFiles(ProjectBounds(path.parent, "nothing"), None), at_end=True)
    return build_rewrite(text, text_edits, {}, [])
