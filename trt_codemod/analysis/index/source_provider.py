"""The files of a project, and the index keys by which the analysis finds those that are relevant to a query."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from trt_codemod.analysis.index.module_summary import Module
from trt_codemod.analysis.syntax.name_usage import UNNAMED


class IndexKey(StrEnum):
    """How a file uses a name. An index key is the member's value, followed by the name."""

    READS = ""
    """The file reads or imports the name, which may refer to a definition in another file."""
    DERIVES_FROM = "<"
    ALIASES = ">"
    REPLACES = "="
    RESIZES = "["
    COMPILES = "^"
    UNNAMED_LAYER_HOOKS = "*"
    DYNAMIC_SETATTR = "+"
    UNREADABLE = "!"
    """The file does not parse, and the name occurs in it."""


class SourceProvider(Protocol):
    """Paths are absolute, with symlinks resolved."""

    @property
    def root(self) -> Path:
        """The directory that contains all of the files."""

    def contains_path(self, path: Path) -> bool: ...

    def has_module_named(self, name: str) -> bool:
        """Return whether a file or directory of the project is importable as `name` from some search path."""

    def get_module(self, path: Path) -> Module | None:
        """Return None for a file that cannot be read or parsed. One path always returns the same object."""

    def find_paths_with_key(self, key: str) -> Sequence[Path]:
        """The result is sorted by path."""

    def has_key(self, path: Path, key: str) -> bool: ...


def collect_index_keys(module: Module) -> set[str]:
    """Return the index keys of `module`. A definition that it reads by its bare name produces no key."""
    dotted = {name for function in module.functions for name in (*function.reads, *function.reads_in_training)}
    dotted |= module.top_level_reads
    keys = {attribute for name in dotted for attribute in name.split(".")[1:]}
    keys |= {name.partition(".")[0] for name in dotted} - module.definitions.keys()
    inner = (source for function in module.functions for _, source in function.imports)
    others = (source for sources in module.alternative_imports.values() for source in sources)
    keys |= {source.name.rpartition(".")[2] for source in (*module.imports.values(), *inner, *others)}
    for base in {base for cls in module.classes for base in cls.bases}:
        if base not in module.definitions or base in module.imports:
            keys |= {IndexKey.DERIVES_FROM + (name := base.rpartition(".")[2]), name}
        if base in module.constants:
            keys.add(IndexKey.DERIVES_FROM + UNNAMED)
    mutations = module.mutations
    compiled = (name.rpartition(".")[2] for _, name in module.compiler_arguments)
    for kind, names in (
        (IndexKey.ALIASES, module.aliases),
        (IndexKey.REPLACES, mutations.replaced),
        (IndexKey.RESIZES, mutations.resized),
        (IndexKey.COMPILES, compiled),
        (IndexKey.UNNAMED_LAYER_HOOKS, [""] * mutations.has_unnamed_layer_hooks),
        (IndexKey.DYNAMIC_SETATTR, [""] * mutations.has_dynamic_setattr),
    ):
        keys.update(kind + name for name in names)
    return keys


class Overlay:
    """A project in which some files are new, or have a different text than on disk."""

    def __init__(self, base: SourceProvider, modules: Sequence[Module]) -> None:
        self._base = base
        self._modules = {module.path: module for module in modules}
        self._keys = {module.path: collect_index_keys(module) for module in modules}
        self.root = base.root

    def contains_path(self, path: Path) -> bool:
        return path in self._modules or self._base.contains_path(path)

    def has_module_named(self, name: str) -> bool:
        return self._base.has_module_named(name)

    def get_module(self, path: Path) -> Module | None:
        return self._modules.get(path) or self._base.get_module(path)

    def find_paths_with_key(self, key: str) -> Sequence[Path]:
        base_paths = [path for path in self._base.find_paths_with_key(key) if path not in self._modules]
        added = [path for path, keys in self._keys.items() if key in keys]
        return sorted(base_paths + added, key=str) if added else base_paths

    def has_key(self, path: Path, key: str) -> bool:
        return key in self._keys[path] if path in self._keys else self._base.has_key(path, key)
