"""Class hierarchies across the files of a project, and the mutations that any file applies to their instances."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from trt_codemod.analysis.index.module_summary import Class, Function, Module
from trt_codemod.analysis.index.name_resolution import NameResolver
from trt_codemod.analysis.index.source_provider import IndexKey, SourceProvider
from trt_codemod.analysis.inference.summary_cache import MemoEntries
from trt_codemod.analysis.syntax.name_usage import UNNAMED

_MAX_SUBCLASS_FILES = 40
_NON_MODEL_PREFIXES = ("torch.autograd.", "torch.utils.data.", "torch.optim.")


class Project(NameResolver):
    """Each result depends only on the files, and not on the order of the queries."""

    def __init__(self, sources: SourceProvider) -> None:
        super().__init__(sources)
        self._mros: dict[Class, list[Class | str]] = {}
        self._direct_subclasses: dict[Class, list[Class] | None] = {}
        self._subclasses: dict[Class, list[Class]] = {}
        self._subclasses_by_base: dict[Module, dict[str, list[tuple[Class, str]]]] = {}
        self.memo_entries: MemoEntries = {}
        """The inference results that the `Memo` of every file shares."""
        self._referencing_files: dict[str, set[Path]] = {}

    def get_mro(self, cls: Class) -> list[Class | str]:
        """Return `cls` and its bases in method resolution order. A base outside the project is a dotted name."""
        if cls not in self._mros:
            self._mros[cls] = [cls]  # terminates cyclic lookups
            mro: list[Class | str] = [cls]
            for name in cls.bases:
                base = self._resolve_base(cls, name)
                mro += self.get_mro(base) if isinstance(base, Class) else [base if isinstance(base, str) else "?"]
            # Keeping the last occurrence of each duplicate puts a shared base after all of its subclasses.
            self._mros[cls] = list(dict.fromkeys(reversed(mro)))[::-1]
        return self._mros[cls]

    def _resolve_base(self, cls: Class, name: str) -> object:
        if name == cls.name and name in cls.module.imports:  # as in `class Block(Block)`
            return self.resolve_import(cls.module, cls.module.imports[name])
        return self.resolve_name(cls.module, name, cls.parent)

    def iterate_ancestors(self, cls: Class) -> Iterator[Class]:
        return (base for base in self.get_mro(cls) if isinstance(base, Class))

    def find_method(self, cls: Class, name: str) -> Function | None:
        return next((base.methods[name] for base in self.iterate_ancestors(cls) if name in base.methods), None)

    def find_subclasses(self, cls: Class) -> list[Class]:
        """Return every class that may derive from `cls`, even if its resolved bases do not include `cls`."""
        if cls not in self._subclasses:
            classes, visited = [cls], {cls}
            for parent in classes:
                new = [subclass for subclass in self._find_direct_subclasses(parent) or () if subclass not in visited]
                classes += new
                visited.update(new)
            self._subclasses[cls] = classes[1:]
        return self._subclasses[cls]

    def has_unindexed_subclasses(self, cls: Class) -> bool:
        """Return whether some subclasses of `cls` were not read, so any method or layer may be overridden."""
        return None in map(self._find_direct_subclasses, self.list_runtime_classes(cls, exact=False))

    def list_runtime_classes(self, cls: Class, exact: bool) -> list[Class]:
        """Return the classes that an instance of `cls` may have at run time."""
        return [cls] if exact else [cls, *self.find_subclasses(cls)]

    def _find_direct_subclasses(self, cls: Class) -> list[Class] | None:
        """Return None if more than `_MAX_SUBCLASS_FILES` files, or an unparsable file, may define one."""
        if cls not in self._direct_subclasses:
            aliases, with_key = self.find_aliases(cls.name), self.sources.find_paths_with_key
            paths = {path for alias in aliases for path in with_key(IndexKey.DERIVES_FROM + alias)}
            computed_base_paths = with_key(IndexKey.DERIVES_FROM + UNNAMED)
            paths |= {path for path in computed_base_paths for alias in aliases if self.sources.has_key(path, alias)}
            if len(paths) > _MAX_SUBCLASS_FILES or any(with_key(IndexKey.UNREADABLE + alias) for alias in aliases):
                self._direct_subclasses[cls] = None
            else:
                modules = filter(None, map(self.sources.get_module, sorted(paths - {cls.module.path}, key=str)))
                subclasses = (
                    subclass
                    for module in (cls.module, *modules)
                    for subclass in self._find_subclasses_in_module(module, cls)
                )
                self._direct_subclasses[cls] = list(dict.fromkeys(subclasses))
        return self._direct_subclasses[cls]

    def _find_subclasses_in_module(self, module: Module, cls: Class) -> Iterator[Class]:
        if module not in self._subclasses_by_base:
            by_base = self._subclasses_by_base[module] = {}
            for subclass in module.classes:
                for base in subclass.bases:
                    is_computed = base in module.constants and self._resolve_base(subclass, base) is None
                    by_base.setdefault(UNNAMED if is_computed else base.rpartition(".")[2], []).append((subclass, base))
        by_base, aliases = self._subclasses_by_base[module], self.find_aliases(cls.name)
        for subclass, base in (pair for alias in aliases for pair in by_base.get(alias, ())):
            if subclass is not cls and (
                self._resolve_base(subclass, base) is cls or self.may_refer_to(module, base, subclass.parent, cls)
            ):
                yield subclass
        if UNNAMED in by_base and module.reads_any_name(*aliases):
            yield from (subclass for subclass, _ in by_base[UNNAMED] if subclass is not cls)

    def find_referencing_files(self, target: Class | Function) -> set[Path]:
        """Return the files that read or import an alias of `target`."""
        if target.name not in self._referencing_files:
            aliases = self.find_aliases(target.name)
            self._referencing_files[target.name] = {
                path for alias in aliases for path in self.sources.find_paths_with_key(alias)
            }
        return self._referencing_files[target.name]

    def is_model(self, cls: Class) -> bool:
        """Return whether `cls` is an `nn.Module`, or may be one because it has an unknown base or is a mixin."""
        if cls.module.imports_torch and cls.bases == ["nn.Module"]:
            return True
        external_bases = [base for base in self.get_mro(cls) if isinstance(base, str)]
        if any(base.startswith(("torch.nn.", "torch.jit.ScriptModule")) for base in external_bases):
            return True
        if any(base.startswith(_NON_MODEL_PREFIXES) for base in external_bases):
            return False
        if any(not base.startswith(("builtins.", "abc.", "typing.")) for base in external_bases):
            return cls.module.imports_torch
        bases = (base for subclass in self.find_subclasses(cls) for base in self.get_mro(subclass))
        return any(isinstance(base, str) and base.startswith("torch.nn.") for base in bases)

    def is_attribute_replaced(self, name: str) -> bool:
        """Return whether some file assigns or hooks an attribute called `name` from outside its object."""
        return bool(self.sources.find_paths_with_key(IndexKey.REPLACES + name))

    def is_attribute_resized(self, name: str) -> bool:
        return bool(self.sources.find_paths_with_key(IndexKey.RESIZES + name))

    def has_unnamed_layer_hooks(self) -> bool:
        """Return whether some file hooks or patches unnamed layers, as a loop over `modules()` does."""
        return bool(self.sources.find_paths_with_key(IndexKey.UNNAMED_LAYER_HOOKS.value))

    def has_dynamic_setattr(self, cls: Class) -> bool:
        """Return whether `cls`, or a file that defines or references it, sets attributes by computed names."""
        paths = self.sources.find_paths_with_key(IndexKey.DYNAMIC_SETATTR.value)
        return (
            cls.has_dynamic_setattr
            or cls.module.path in paths
            or not self.find_referencing_files(cls).isdisjoint(paths)
        )
