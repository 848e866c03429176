"""The helper module on disk, and the helpers that a file may import from it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from trt_codemod.analysis.index.module_summary import Module
from trt_codemod.analysis.index.source_provider import SourceProvider
from trt_codemod.analysis.index.summary_builder import summarise_module
from trt_codemod.codemods.emit.registry import TargetSelection, find_helper_result
from trt_codemod.core.edits import Helper
from trt_codemod.core.errors import SourceError
from trt_codemod.core.source import normalize_newlines, read_source
from trt_codemod.rewriter.helpers.import_path import get_imported_module, resolve_import_path
from trt_codemod.rewriter.helpers.inline_definitions import InlineHelper, find_inline_helpers


def contains_identifier(text: str, name: str) -> bool:
    return name in text and re.search(rf"\b{re.escape(name)}\b", text) is not None


def summarise_helper_module(path: Path, text: str) -> Module:
    try:
        return summarise_module(path, normalize_newlines(text), find_helper_result)
    except (SyntaxError, ValueError) as error:
        message = f"the helper module has a syntax error: {getattr(error, 'msg', error)}"
        raise SourceError(str(path), message, getattr(error, "lineno", None)) from None


class HelperModule:
    """Cached for one run. Every process reads the same file, so all allocate the same name for a new helper."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _module(self) -> Module:
        return summarise_helper_module(self.path, read_source(self.path).text if os.path.lexists(self.path) else "")

    @cached_property
    def _inline_helpers(self) -> dict[str, InlineHelper]:
        return {name: inlined for name, inlined in find_inline_helpers(self._module).items() if not inlined.is_edited}

    def get_helper_name(self, helper: Helper) -> str:
        """Return the existing or future name of `helper` in the module."""
        name = next(
            (name for name, inlined in self._inline_helpers.items() if inlined.helper.name == helper.name), None
        )
        if name is None:
            name = helper.name
            while contains_identifier(self._module.text, name):
                name += "_"
        return name

    def has_helper(self, helper: Helper, targets: TargetSelection) -> bool:
        """Return whether the module defines the current versions of `helper` and its dependencies."""
        inline_helpers = (
            self._inline_helpers.get(self.get_helper_name(dependency))
            for dependency in helper.specialize_for_targets(targets).walk_dependencies()
        )
        return all(inlined and inlined.supports_targets(targets) for inlined in inline_helpers)

    def resolve_import(self, module: Module, sources: SourceProvider, may_extend: bool) -> HelperImport | None:
        """Return None for the helper module itself, and for a file that cannot import it safely."""
        import_path = resolve_import_path(self.path, module, sources)
        return import_path and HelperImport(self, *import_path, may_extend)


class HelperImport(NamedTuple):
    helper_module: HelperModule
    import_path: str
    """The module name after `from` in the file's import."""
    root: Path | None
    """The directory on the search path, for an absolute import."""
    may_extend: bool
    """Whether this run can write the module too. Otherwise a file imports only the helpers that it defines."""

    def can_provide(self, helper: Helper, targets: TargetSelection) -> bool:
        return self.may_extend or self.helper_module.has_helper(helper, targets)

    def find_imported_helpers(self, module: Module) -> Iterator[tuple[str, str]]:
        """Yield each name that `module` imports from the helper module, with its name in the helper module."""
        for name, source in module.imports.items():
            rebound = name in module.constants or name in module.definitions or name in module.alternative_imports
            if get_imported_module(source) == self.import_path and not rebound:
                yield name, source.name.rpartition(".")[2]
