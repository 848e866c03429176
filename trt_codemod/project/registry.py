"""The projects of one run, each loaded once."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from trt_codemod.analysis.index.class_hierarchy import Project
from trt_codemod.analysis.index.model_scope import ModelScope
from trt_codemod.analysis.index.module_index import ModuleIndex
from trt_codemod.analysis.index.module_summary import Module
from trt_codemod.analysis.index.reachability import Reachability
from trt_codemod.analysis.index.source_provider import Overlay
from trt_codemod.analysis.index.summary_builder import summarise_module
from trt_codemod.codemods.emit.registry import find_helper_result
from trt_codemod.core.source import normalize_newlines
from trt_codemod.project.boundaries import ProjectBounds, find_project_bounds
from trt_codemod.project.cache import Cache
from trt_codemod.project.summary_index import ProjectFiles


class ProjectRegistry:
    def __init__(self, cache: Cache | None = None, isolated: bool = False) -> None:
        """With `isolated`, each file is a separate project."""
        self._cache = cache
        self._isolated = isolated
        self._by_directory: dict[Path, ProjectFiles] = {}
        self._by_bounds: dict[ProjectBounds, ProjectFiles] = {}
        self._views: dict[ProjectFiles, Reachability] = {}
        self._model_scopes: dict[tuple[Reachability, tuple[str, ...]], ModelScope] = {}
        self._texts: Mapping[Path, str] = {}
        self._overlay_modules: dict[Path, Module] = {}
        """For each file, the summary of the last text that was analysed in place of the one on disk."""

    def get_project_files(self, path: Path) -> ProjectFiles:
        """`path` is absolute, with links resolved."""
        directory = path.parent
        if directory not in self._by_directory:
            bounds = ProjectBounds(directory, "nothing") if self._isolated else find_project_bounds(directory)
            if bounds not in self._by_bounds:
                self._by_bounds[bounds] = ProjectFiles(bounds, self._cache)
            self._by_directory[directory] = self._by_bounds[bounds]
        return self._by_directory[directory]

    def set_overlay_texts(self, texts: Mapping[Path, str]) -> None:
        """Use `texts`, which must parse, in place of the content of those files on disk."""
        self._texts, self._views, self._model_scopes = texts, {}, {}

    def open_module(self, path: Path, text: str) -> tuple[Module, Reachability]:
        """Return the module and its project with `text` as the content of `path`. Raises what `ast.parse` raises.

        A text that differs from the project's gets a separate view, so that it cannot affect another file's result.
        """
        text, view = normalize_newlines(text), self._get_view(self.get_project_files(path))
        module = view.project.sources.get_module(path)
        if module is not None and module.text == text:
            return module, view
        module = self._overlay_modules[path] = summarise_module(path, text, find_helper_result)
        return module, Reachability(Project(Overlay(view.project.sources, [module])))

    def compute_model_scope(self, path: Path, models: tuple[str, ...], view: Reachability | None = None) -> ModelScope:
        """Return the code that `models` reach in the project of `path`. `view` is a result of `open_module`.

        Raises ModelLookupError unless each entry of `models` names one class of that project.
        """
        files = self.get_project_files(path)
        view = view or self._get_view(files)
        if (view, models) in self._model_scopes:
            return self._model_scopes[view, models]
        index = ModuleIndex(view.project, dict.fromkeys([*files.digests, str(path)]))
        scope = ModelScope(view, index, map(index.find_class, models))
        if view is self._get_view(files):
            self._model_scopes[view, models] = scope
        return scope

    def _get_overlay_module(self, path: Path, text: str) -> Module:
        if path not in self._overlay_modules or self._overlay_modules[path].text != text:
            self._overlay_modules[path] = summarise_module(path, text, find_helper_result)
            self._overlay_modules[path].release_trees()
        return self._overlay_modules[path]

    def _get_view(self, files: ProjectFiles) -> Reachability:
        if files not in self._views:
            project_paths = (path for path in self._texts if self.get_project_files(path) is files)
            changed = [self._get_overlay_module(path, normalize_newlines(self._texts[path])) for path in project_paths]
            self._views[files] = Reachability(Project(Overlay(files, changed) if changed else files))
        return self._views[files]
