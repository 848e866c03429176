"""Resolves dotted names and imports across the files of a project."""

from __future__ import annotations

import builtins
import sys
from pathlib import Path

from trt_codemod.analysis.index.module_summary import Class, Function, Import, Module
from trt_codemod.analysis.index.source_provider import IndexKey, SourceProvider
from trt_codemod.analysis.inference.abstract_value import Ref
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api

INSTALLATION_DIRECTORIES = ("site-packages", "dist-packages")

_LIBRARIES = frozenset({"torch", "numpy", "typing", "math", "functools", "collections", "copy", "itertools"})
_SHADOWABLE_BUILTINS = frozenset(
    {"abs", "all", "any", "bool", "complex", "divmod", "float", "int", "max", "min", "pow", "range", "round", "sum"}
)
"""The builtins that `import *` from torch, NumPy or math may shadow. Any unknown library may re-export those."""
_CLASS_ONLY_LIBRARIES = ("typing", "collections", "dataclasses", "abc", "enum", "torch.nn.modules")

_LookupStack = tuple[tuple[Module, str], ...]


class NameResolver:
    """A resolved name is certain. A name that may refer to several definitions resolves to None."""

    def __init__(self, sources: SourceProvider) -> None:
        self.sources = sources
        self._search_paths: dict[Path, list[Path]] = {}
        self._module_files: dict[tuple[Path, str], Path | None] = {}
        self._globals: dict[tuple[Module, str], Ref | None] = {}
        self._star_imported: dict[tuple[Module, str], Ref | None] = {}
        self._aliases: dict[str, list[str]] = {}

    def resolve_name(self, module: Module, dotted: str, within: Function | None = None) -> Ref | None:
        """Resolve `dotted` among the definitions and imports of `within`, and then the globals of `module`."""
        first, *attributes = dotted.split(".")
        while within is not None and first not in within.nested and first not in dict(within.imports):
            within = within.outer
        if within is None:
            ref = self._resolve_global_or_builtin(module, first)
        else:
            ref = within.nested.get(first) or self.resolve_import(module, dict(within.imports)[first])
        for name in attributes:
            ref = ref and self.resolve_member(ref, name)
        return ref

    def resolve_member(self, ref: Ref, name: str, stack: _LookupStack = ()) -> Ref | None:
        if isinstance(ref, str):
            return f"{ref}.{name}"
        if isinstance(ref, Class):
            return self.find_method(ref, name)
        if isinstance(ref, Function):
            return None
        member = self._resolve_global(ref, name, stack)
        if member is None and ref.path.stem == "__init__":
            return self._load_module(ref.path.parent, name)
        return member

    def find_method(self, cls: Class, name: str) -> Function | None:
        return cls.methods.get(name)

    def resolve_import(self, module: Module, target: Import, stack: _LookupStack = ()) -> Ref | None:
        """Return a dotted name if `target` is outside the project, or outside the search path of `module`."""
        parts = target.name.split(".")
        if target.level:
            if target.level > len(module.path.parents):
                return None
            directories = [module.path.parents[target.level - 1]]
        elif parts[0] in _LIBRARIES:
            return target.name
        else:
            directories = self._get_search_path(module.path.parent)
        for directory in directories:
            for length in range(len(parts), -1 if target.level else 0, -1):
                ref: Ref | None = self._load_module(directory, "/".join(parts[:length]) or "__init__")
                if ref is not None:
                    for name in parts[length:]:
                        ref = ref and self.resolve_member(ref, name, stack)
                    return ref
        return None if target.level else target.name

    def find_aliases(self, name: str) -> list[str]:
        """Return `name`, and every alias that the project creates for a definition with that name."""
        if name not in self._aliases:
            aliases = self._aliases[name] = [name]
            for alias in aliases:
                for module in self.find_modules_with_key(IndexKey.ALIASES + alias):
                    aliases += [new for new in dict.fromkeys(module.aliases[alias]) if new not in aliases]
        return self._aliases[name]

    def may_refer_to(self, module: Module, dotted: str, within: Function | None, target: Function | Class) -> bool:
        """Return whether `dotted`, which ends in an alias of `target`, may refer to it. True if unknown."""
        ref = self.resolve_name(module, dotted, within)
        if ref is target:
            return True
        if isinstance(ref, str):
            top = ref.partition(".")[0]
            if top in _LIBRARIES or (top in sys.stdlib_module_names and not self.sources.has_module_named(top)):
                return False
            # A package's import name may differ from its directory's, and a missed subclass can make a fix unsafe.
            return isinstance(target, Class) or self.sources.has_module_named(top)
        first = dotted.partition(".")[0]
        if ref is not None:
            return first in module.imports and not module.imports[first].level and module.modifies_sys_path
        return first == dotted or first not in module.constants

    def is_builtin_shadowed(self, module: Module, name: str) -> bool:
        """Return whether `name` may refer to something other than the builtin in `module`."""
        return self._resolve_global_or_builtin(module, name) != f"builtins.{name}"

    def find_modules_with_key(self, key: str) -> list[Module]:
        return [module for path in self.sources.find_paths_with_key(key) if (module := self.sources.get_module(path))]

    def _resolve_global_or_builtin(self, module: Module, name: str) -> Ref | None:
        if (module, name) not in self._globals:
            ref = self._resolve_global(module, name, ())
            if ref is None and hasattr(builtins, name) and not self._may_bind_name(module, name, set()):
                ref = f"builtins.{name}"
            self._globals[module, name] = ref
        return self._globals[module, name]

    def _may_bind_name(self, module: Module, name: str, visited: set[Module]) -> bool:
        visited.add(module)
        for source in (self._resolve_star_module(module, star, ()) for star in module.star_imports):
            if isinstance(source, Module):
                if source not in visited and self._may_bind_name(source, name, visited):
                    return True
            elif name in _SHADOWABLE_BUILTINS and source and not _is_class_only_library(source):
                return True
        return module.has_binding(name)

    def _resolve_global(self, module: Module, name: str, stack: _LookupStack) -> Ref | None:
        if (module, name) in stack:
            return None
        stack = (*stack, (module, name))
        if name in module.constants:
            value = module.constants[name]
            alias = value and queries.get_dotted_name(value)
            if not alias:
                return None
            first, *attributes = alias.split(".")
            ref = self._resolve_global(module, first, stack)
            for part in attributes:
                ref = ref and self.resolve_member(ref, part, stack)
            return ref
        if name in module.definitions:
            is_fallback = name in module.imports and not isinstance(
                self._resolve_imported_name(module, name, stack), str
            )
            return None if is_fallback else module.definitions[name]
        if name in module.imports:
            return self._resolve_imported_name(module, name, stack)
        return self._resolve_star_imported_name(module, name, stack) if module.star_imports else None

    def _resolve_imported_name(self, module: Module, name: str, stack: _LookupStack) -> Ref | None:
        ref = self.resolve_import(module, module.imports[name], stack)
        others = [self.resolve_import(module, source, stack) for source in module.alternative_imports.get(name, ())]
        if name in module.imports_before_star:
            others += filter(None, [self._resolve_star_imported_name(module, name, stack)])
            sources = (self._resolve_star_module(module, star, stack) for star in module.star_imports)
            if name in torch_api.METHODS and any(_is_other_library(source, ref) for source in sources):
                return None
        agree = all(other == ref or (isinstance(other, str) and isinstance(ref, str)) for other in others)
        return ref if agree else None

    def _resolve_star_imported_name(self, module: Module, name: str, stack: _LookupStack) -> Ref | None:
        if (module, name) not in self._star_imported:
            self._star_imported[module, name] = None  # terminates cycles, and keeps the search linear
            sources = (self._resolve_star_module(module, star, stack) for star in reversed(module.star_imports))
            refs = (self._resolve_global(source, name, stack) for source in sources if isinstance(source, Module))
            self._star_imported[module, name] = next(filter(None, refs), None)
        return self._star_imported[module, name]

    def _resolve_star_module(self, module: Module, star: Import, stack: _LookupStack) -> Ref | None:
        return self.resolve_import(module, Import(star.level, star.name.rpartition(".")[0] or "__init__"), stack)

    def _get_search_path(self, directory: Path) -> list[Path]:
        """Return the non-package directories from `directory` up to the root, and then the root's `src`."""
        if directory not in self._search_paths:
            root, contains_path = self.sources.root, self.sources.contains_path
            parents = [parent for parent in (directory, *directory.parents) if parent.is_relative_to(root)]
            directories = [parent for parent in parents if not contains_path(parent / "__init__.py")]
            if contains_path(root / "__init__.py"):
                directories += [root.parent] if root.parent.name in INSTALLATION_DIRECTORIES else [root.parent, root]
            self._search_paths[directory] = [*directories, root / "src"]
        return self._search_paths[directory]

    def _load_module(self, directory: Path, relative: str) -> Module | None:
        key = (directory, relative)
        if key not in self._module_files:
            candidates = (directory / relative / "__init__.py", directory / f"{relative}.py")
            self._module_files[key] = next(filter(self.sources.contains_path, candidates), None)
        path = self._module_files[key]
        return None if path is None else self.sources.get_module(path)


def _is_class_only_library(library: Ref | None) -> bool:
    return isinstance(library, str) and (library == "torch.nn" or library.startswith(_CLASS_ONLY_LIBRARIES))


def _is_other_library(library: Ref | None, ref: Ref | None) -> bool:
    return isinstance(library, str) and not _is_class_only_library(library) and not str(ref).startswith(f"{library}.")
