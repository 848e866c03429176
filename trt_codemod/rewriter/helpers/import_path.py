"""How a file imports the helper module, if it safely can.

Python's search path is inferred from the existing imports: first those in the file, then those by which other files
import it. A file without a safe import path defines its helpers inline.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from keyword import iskeyword
from pathlib import Path
from typing import NamedTuple

from trt_codemod.analysis.index.module_summary import Import, Module
from trt_codemod.analysis.index.source_provider import SourceProvider


class ImportPath(NamedTuple):
    module: str
    """The module name after `from`."""
    root: Path | None = None
    """For an absolute import, the directory on the search path."""


def get_imported_module(source: Import) -> str:
    """Return the module name of the `from` import `source`, with its leading dots."""
    return "." * source.level + source.name.rpartition(".")[0]


def get_import_name(path: Path) -> str:
    return path.parent.name if path.stem == "__init__" else path.stem


def get_module_imports(module: Module) -> list[Import]:
    """Return the imports that run when `module` is imported."""
    others = (source for sources in module.alternative_imports.values() for source in sources)
    return [*module.imports.values(), *others, *module.star_imports]


def resolve_import_path(helper_path: Path, module: Module, sources: SourceProvider) -> ImportPath | None:
    if module.path == helper_path or _has_import_fallback(module):
        return None
    result = _resolve_from_imports(helper_path, module, sources) or _resolve_from_location(helper_path, module, sources)
    return None if result is None or _creates_import_cycle(helper_path, module, result, sources) else result


def _has_import_fallback(module: Module) -> bool:
    """Return whether `module` falls back from a relative to an absolute import, so that neither always works."""
    kinds = (
        {bool(source.level) for source in (module.imports[name], *alternatives)}
        for name, alternatives in module.alternative_imports.items()
    )
    return any(len(kind) > 1 for kind in kinds)


def _resolve_from_imports(helper_path: Path, module: Module, sources: SourceProvider) -> ImportPath | None:
    imports, path = get_module_imports(module), module.path
    depth = max((source.level for source in imports), default=0)
    relative = _build_relative_path(helper_path, path, depth) if depth else None
    absolute = None
    for root in helper_path.parents:
        if absolute or not root.is_relative_to(sources.root.parent):
            break
        # Any import from an ancestor proves that it is on the search path. Other roots need the same package.
        top = helper_path.relative_to(root).parts[0].removesuffix(".py")
        names = [source.name for source in imports if not source.level]
        names = [name for name in names if root in path.parents or name.partition(".")[0] == top]
        if not _is_package(root) and any(
            _find_module_files(root, name) for name in names if not _is_standard_library(name)
        ):
            absolute = _build_absolute_path(helper_path, root)
    imported_modules = {get_imported_module(source) for source in imports}
    choices = [choice for choice in (relative, absolute)[:: 1 if helper_path.parent == path.parent else -1] if choice]
    return next((choice for choice in choices if choice.module in imported_modules), choices[0] if choices else None)


def _resolve_from_location(helper_path: Path, module: Module, sources: SourceProvider) -> ImportPath | None:
    """Resolve the import path for a file that has no first-party import."""
    path = module.path
    if "__name__" in module.top_level_reads and "__main__" in module.text:  # A script searches only its directory.
        return None if _is_package(path.parent) else _build_absolute_path(helper_path, path.parent)
    if in_package := _build_relative_path(helper_path, path, 0):
        return in_package
    roots = set(_find_importer_roots(module, sources))
    if None in roots:
        return _build_relative_path(helper_path, path, 1)
    packages = [
        directory for directory in path.parents if _is_package(directory) and directory.is_relative_to(sources.root)
    ]
    root = roots.pop() if roots else packages[-1].parent if packages else path.parent
    return None if roots or root is None else _build_absolute_path(helper_path, root)


def _find_importer_roots(module: Module, sources: SourceProvider) -> Iterator[Path | None]:
    """Yield the directories from which other files import `module`; None for a relative import."""
    name = get_import_name(module.path)
    module_parts = (module.path.parent if module.path.stem == "__init__" else module.path.with_suffix("")).parts
    paths = {path for key in (name, "*", *module.definitions) for path in sources.find_paths_with_key(key)}
    for other in filter(None, map(sources.get_module, paths - {module.path})):
        local_imports = (source for function in other.functions for _, source in function.imports)
        for source in (*get_module_imports(other), *local_imports):
            parts = tuple(source.name.split("."))
            count = parts.index(name) + 1 if name in parts else 0
            if count and parts[:count] == module_parts[-count:]:
                yield None if source.level else Path(*module_parts[:-count])


def _build_relative_path(helper_path: Path, path: Path, known_depth: int) -> ImportPath | None:
    """`known_depth` is the highest import level that is known to work, even without an `__init__.py`."""
    level, common = next(
        (n, directory) for n, directory in enumerate(path.parents, 1) if directory in helper_path.parents
    )
    inside = _build_absolute_path(helper_path, common)
    return inside and ImportPath("." * level + inside.module) if level <= known_depth or _is_package(common) else None


def _build_absolute_path(helper_path: Path, root: Path) -> ImportPath | None:
    parts = helper_path.with_suffix("").relative_to(root).parts if root in helper_path.parents else ("",)
    return (
        ImportPath(".".join(parts), root)
        if all(part.isidentifier() and not iskeyword(part) for part in parts)
        else None
    )


def _is_package(directory: Path) -> bool:
    return os.path.isfile(directory / "__init__.py")


def _is_standard_library(name: str) -> bool:
    return name.partition(".")[0] in sys.stdlib_module_names


def _find_module_files(directory: Path, dotted: str) -> list[Path]:
    """Return the files that importing `dotted` from `directory` runs, outermost first."""
    result = []
    for part in dotted.split("."):
        directory /= part
        result += [
            path for path in (directory / "__init__.py", directory.with_name(f"{part}.py")) if os.path.isfile(path)
        ][:1]
    return result


def _creates_import_cycle(helper_path: Path, module: Module, import_path: ImportPath, sources: SourceProvider) -> bool:
    """Return whether importing the helper module would run code that imports `module`."""
    path = module.path
    packages = [directory for directory in helper_path.parents if _is_package(directory)]
    root = import_path.root or (packages[-1].parent if packages else helper_path.parent)
    # The file's parent packages start to initialize before it, and so do those that it already imports.
    initializing = {directory / "__init__.py" for directory in path.parents}
    imported = {file for source in get_module_imports(module) for file in _find_executed_files(source, path, root)}
    pending = [
        helper_path,
        *(file for directory in packages if (file := directory / "__init__.py") not in initializing | imported),
    ]
    seen = set(pending)
    for file in pending:
        other = sources.get_module(file)
        for source in get_module_imports(other) if other else ():
            files = _find_executed_files(source, file, root)
            # A name from a partially initialized package may not be defined yet.
            reached = {loaded for loaded in files[:-1] if loaded not in initializing} | set(files[-1:])
            pending += sorted(reached - seen)
            seen |= reached
    return path in seen


def _find_executed_files(source: Import, importer: Path, root: Path) -> Sequence[Path]:
    if not source.level:
        return _find_module_files(root, source.name) or _find_module_files(importer.parent, source.name) * (
            not _is_package(importer.parent)
        )
    directory = importer.parents[min(source.level, len(importer.parents)) - 1]
    return [directory / "__init__.py", *_find_module_files(directory, source.name)]
