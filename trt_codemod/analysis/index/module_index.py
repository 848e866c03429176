"""Looks up a project's modules and classes by dotted name, whichever directory is on Python's search path."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from trt_codemod.analysis.index.class_hierarchy import Project
from trt_codemod.analysis.index.module_summary import Class, Import, Module
from trt_codemod.core.errors import CodemodError


class ModelLookupError(CodemodError):
    """An entry of `models` does not name exactly one class. It stops the whole run."""


class ModuleIndex:
    def __init__(self, project: Project, paths: Iterable[str]) -> None:
        self._project = project
        self._paths = list(paths)
        self._paths_by_name: dict[str, list[str]] = defaultdict(list)
        for path in self._paths:
            *_, directory, stem = path.removesuffix(".py").replace("\\", "/").split("/")
            self._paths_by_name[directory if stem == "__init__" else stem].append(path)

    def find_modules(self, parts: Sequence[str]) -> list[Module]:
        """Return the modules whose dotted name ends with `parts`."""
        paths = (path for path in map(Path, self._paths_by_name.get(parts[-1], ())) if has_module_name(path, parts))
        return list(filter(None, map(self._project.sources.get_module, paths)))

    def find_imported_modules(self, importer: Module, level: int, parts: list[str]) -> list[tuple[Module, list[str]]]:
        """Return each module that a prefix of the imported name `parts` may mean, with the rest of `parts`."""
        for length in range(len(parts), -1 if level else 0, -1):
            module = self._project.resolve_import(importer, Import(level, ".".join(parts[:length]) or "__init__"))
            if isinstance(module, Module):
                return [(module, parts[length:])]
        if level or not self._project.sources.has_module_named(parts[0]):
            return []
        # The importer relies on an entry of `sys.path` that the source does not show.
        return [(module, parts[n:]) for n in range(1, len(parts) + 1) for module in self.find_modules(parts[:n])]

    def find_class(self, name: str) -> Class:
        """Return the class that `name` denotes: `package.module.Class`, or any unambiguous suffix of that."""
        *module_parts, class_name = name.split(".")
        modules = self.find_modules(module_parts) if module_parts else ()
        matches = [self._project.resolve_member(module, class_name) for module in modules]
        if not module_parts:
            matches += self._find_classes_named(class_name)
        classes = list(dict.fromkeys(match for match in matches if isinstance(match, Class)))
        # A name that starts at the project's root takes precedence over a longer one that ends with it.
        classes = [cls for cls in classes if self._format_name(cls) == name] or classes
        if len(classes) == 1:
            return classes[0]
        candidates = ", ".join(map(self._format_name, classes or self._find_classes_named(class_name)))
        if classes:
            raise ModelLookupError(f"`models` lists {name!r}, which is ambiguous; choose from {candidates}")
        hint = (
            f"did you mean {candidates}?" if candidates else "specify it as package.module.Class, in a file that parses"
        )
        raise ModelLookupError(f"`models` lists {name!r}, but {self._project.sources.root} has no such class; {hint}")

    def _find_classes_named(self, name: str) -> Iterator[Class]:
        for module in filter(None, (self._project.sources.get_module(Path(path)) for path in self._paths)):
            if isinstance(definition := module.definitions.get(name), Class):
                yield definition

    def _format_name(self, cls: Class) -> str:
        root = self._project.sources.root
        root = root.parent if self._project.sources.contains_path(root / "__init__.py") else root
        return ".".join([*_get_module_parts(cls.module.path.relative_to(root)), cls.name])


def has_module_name(path: Path, parts: Sequence[str]) -> bool:
    """Return whether the file at `path` is the module `parts` for some entry of the search path."""
    return _get_module_parts(path)[-len(parts) :] == tuple(parts)


def _get_module_parts(path: Path) -> tuple[str, ...]:
    return (path.parent if path.stem == "__init__" else path.with_suffix("")).parts
