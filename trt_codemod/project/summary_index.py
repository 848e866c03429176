"""The summaries of a project's files on disk, and an index of them."""

from __future__ import annotations

import os
import pickle
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple, cast

from trt_codemod.analysis.index.module_summary import Function, Module
from trt_codemod.analysis.index.source_provider import IndexKey, collect_index_keys
from trt_codemod.analysis.index.summary_builder import summarise_module
from trt_codemod.codemods.emit.registry import find_helper_result
from trt_codemod.core.errors import SourceError
from trt_codemod.core.source import decode_source, normalize_newlines
from trt_codemod.project.boundaries import ProjectBounds
from trt_codemod.project.cache import Cache, compute_fingerprint
from trt_codemod.project.file_list import list_project_files, read_bytes
from trt_codemod.project.key_index import FileKeys, KeyIndex, has_key_prefix, pack_keys

_MAX_RETAINED_NODES = 220_000
"""Syntax trees of models are retained from their first parse until their file is analysed, up to about 120 MB."""
_MAX_UNSAVED_KEYS_FRACTION = 0.01
"""The index is one cache entry. If fewer files changed, loading their summaries is cheaper than saving it again."""
_MAX_RECENT_MODULES = 24
_FAILURES = (SourceError, SyntaxError, ValueError, RecursionError, MemoryError)


class IndexedFile(NamedTuple):
    """The result of `index_file`."""

    digest: bytes
    keys: FileKeys
    summary: bytes | None


class ProjectFiles:
    """The `SourceProvider` of one project. The index is built on the first query that needs it."""

    def __init__(self, bounds: ProjectBounds, cache_store: Cache | None) -> None:
        self.root = bounds.root
        self._has_changed = False
        self._bounds = bounds
        self._cache = cache_store
        self._modules: dict[str, Module | None] = {}
        self._pickled: dict[bytes, bytes] = {}
        self._paths_by_key: dict[str, Sequence[Path]] = {}
        self._keys_by_digest: dict[bytes, FileKeys] | None = None
        self._pending_node_counts: dict[Module, int] = {}
        self._recent: dict[Module, None] = {}

    @cached_property
    def digests(self) -> dict[str, bytes]:
        return list_project_files(self._bounds, self._cache)

    @cached_property
    def fingerprint(self) -> bytes:
        return compute_fingerprint(str(self.root), "\0".join(self.digests), b"".join(self.digests.values()))

    def is_current(self, path: Path, data: bytes) -> bool:
        """Whether `path` is listed with the content `data`, and every file read so far matched its listed digest."""
        return not self._has_changed and self.digests.get(str(path)) == compute_fingerprint(data)

    def contains_path(self, path: Path) -> bool:
        return str(path) in self.digests

    def has_module_named(self, name: str) -> bool:
        return name in self._module_names

    @cached_property
    def _module_names(self) -> set[str]:
        start = len(os.path.join(self.root.parent, ""))
        return {part for path in self.digests for part in path[start:].removesuffix(".py").split(os.sep)}

    def get_module(self, path: Path) -> Module | None:
        name = str(path)
        if name not in self._modules:
            self._modules[name] = self._load_module(path) if name in self.digests else None
        return self._modules[name]

    def _load_module(self, path: Path) -> Module | None:
        digest = compute_fingerprint(data := read_bytes(path))
        self._has_changed |= digest != self.digests[str(path)]
        with suppress(*_FAILURES):
            text = normalize_newlines(decode_source(data, path).text)
            if known := self._load_cached_summary(digest):
                return known.restore_source(path, text)
            module = summarise_module(path, text, find_helper_result)
            if self._cache:
                self._cache.put_value(module, "summary", digest)
            self._retain_or_release_tree(module)
            return module
        return None

    def _load_cached_summary(self, digest: bytes) -> Module | None:
        pickled = self._pickled.pop(digest, None)
        return cast(
            "Module | None",
            pickle.loads(pickled) if pickled else self._cache and self._cache.get_value("summary", digest),
        )

    # The index

    def find_paths_with_key(self, key: str) -> Sequence[Path]:
        if key not in self._paths_by_key:
            self._paths_by_key[key] = list(map(self._path_factory, self._indexes[has_key_prefix(key)].find_paths(key)))
        return self._paths_by_key[key]

    def has_key(self, path: Path, key: str) -> bool:
        return self._indexes[has_key_prefix(key)].has_key(str(path), key)

    @cached_property
    def _path_factory(self) -> Callable[[str], Path]:
        return cache(Path)

    @cached_property
    def _indexes(self) -> list[KeyIndex]:
        known, missing = self._get_known_keys(), self.list_unindexed_paths()
        for path in missing:
            known[self.digests[path]] = _compute_file_keys(path, self.get_module(self._path_factory(path)))
        if len(missing) > _MAX_UNSAVED_KEYS_FRACTION * len(self.digests):
            self._save_keys()
        return [KeyIndex({path: known[digest][index] for path, digest in self.digests.items()}) for index in (0, 1)]

    def list_unindexed_paths(self) -> list[str]:
        known = self._get_known_keys()
        return [path for path, digest in self.digests.items() if digest not in known]

    def add_indexed_files(self, files: Iterable[tuple[str, IndexedFile | None]]) -> None:
        """Add the results of `index_file` from worker processes."""
        for path, indexed in files:
            if indexed is not None and indexed.digest == self.digests[path]:
                self._get_known_keys()[indexed.digest] = indexed.keys
                if indexed.summary is not None:
                    self._pickled[indexed.digest] = indexed.summary
                    if self._cache:
                        self._cache.put_pickled_value(indexed.summary, "summary", indexed.digest)
        self._save_keys()

    def _get_known_keys(self) -> dict[bytes, FileKeys]:
        if self._keys_by_digest is None:
            self._keys_by_digest = (self._cache and self._cache.get_value("keys", *map(str, self._bounds))) or {}
        return self._keys_by_digest

    def _save_keys(self) -> None:
        if self._cache and not self._has_changed:
            known = self._get_known_keys()
            current = {digest: known[digest] for digest in self.digests.values() if digest in known}
            self._cache.put_value(current, "keys", *map(str, self._bounds))

    # Syntax trees

    def _retain_or_release_tree(self, module: Module) -> None:
        if sum(self._pending_node_counts.values()) < _MAX_RETAINED_NODES and module.imports_torch:
            for function in filter(_is_unlikely_model_code, module.functions):
                del module.trees[function]
            self._pending_node_counts[module] = sum(function.node_count for function in module.trees)
        else:
            self._recent[module] = None
            self._evict_trees()

    def mark_module_analysed(self, module: Module, used_modules: Iterable[Module]) -> None:
        """Record that `module` was analysed, which used the syntax trees of `used_modules`."""
        self._pending_node_counts.pop(module, None)
        for used_module in {module, *used_modules}.difference(self._pending_node_counts):
            self._recent.pop(used_module, None)
            self._recent[used_module] = None
        self._evict_trees()

    def _evict_trees(self) -> None:
        for module in list(self._recent)[:-_MAX_RECENT_MODULES]:
            del self._recent[module]
            module.release_trees()


def _is_unlikely_model_code(function: Function) -> bool:
    """Whether `function` looks like a model factory or a utility. If it is needed after all, it is parsed again."""
    is_top_level = function.owner is None and function.parent is None
    return is_top_level and not (
        function.nested or function.is_helper or function.reads_any_name("torch", "F", "shape")
    )


def index_file(path: str) -> IndexedFile:
    """Summarise and index the file `path` in a worker process."""
    data, module, summary = read_bytes(path), None, None
    with suppress(*_FAILURES):
        module = summarise_module(Path(path), normalize_newlines(decode_source(data, path).text), find_helper_result)
        module.release_trees()
        summary = pickle.dumps(module, pickle.HIGHEST_PROTOCOL)
    return IndexedFile(compute_fingerprint(data), _compute_file_keys(path, module), summary)


def _compute_file_keys(path: str, module: Module | None) -> FileKeys:
    if module is not None:
        return pack_keys(collect_index_keys(module))
    words = set(re.findall(r"\w+", read_bytes(path).decode(errors="replace")))
    return pack_keys({IndexKey.UNREADABLE + word for word in words})
