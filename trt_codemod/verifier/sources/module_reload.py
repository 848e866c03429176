"""Lets one process import a model more than once, with different source text each time."""

import contextlib
import functools
import itertools
import os
import re
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import torch

from trt_codemod.core.errors import CodemodError
from trt_codemod.files.import_hook import overlay_sources
from trt_codemod.verifier.protocol.messages import resolve_path

_INSTALLED_PATH = re.compile(r"/(site|dist)-packages/")
_TOOLCHAIN_PACKAGES = re.compile(r"(torch|torch_tensorrt|tensorrt\w*|onnx\w*)$")

_import_counter = itertools.count()
_imported_texts: dict[str, str] = {}
"""By real path, the overlay texts of the currently imported modules."""


@contextlib.contextmanager
def isolate_imports(sources: Mapping[Path, str]) -> Iterator[None]:
    """Inside the context, `sources` overlay the files on disk and the working directory is importable.

    Libraries stay imported afterwards, until a job overlays them with other text. First-party modules are unloaded.
    """
    _disable_project_bytecode()
    if next(_import_counter):
        _clear_scripted_types()
    texts = {resolve_path(str(path)): text for path, text in sources.items()}
    _unload_packages_containing(
        {path for path in texts.keys() | _imported_texts.keys() if texts.get(path) != _imported_texts.get(path)}
    )
    _imported_texts.clear()
    _imported_texts.update(texts)
    path, loaded_packages = list(sys.path), set(map(_get_package_name, sys.modules))
    sys.path.insert(0, os.getcwd())
    sys.path_importer_cache.pop(sys.path[0], None)
    try:
        with overlay_sources(sources):
            yield
    finally:
        added = list(sys.path)
        for entry in path:
            with contextlib.suppress(ValueError):
                added.remove(entry)
        directories = tuple(os.path.join(entry, "") for entry in added)
        first_party = {
            name
            for name, file in _get_module_files().items()
            if file.startswith(directories) and not _INSTALLED_PATH.search(file)
        }
        _unload_packages(
            {
                name
                for name in map(_get_package_name, first_party)
                if name not in loaded_packages and not _TOOLCHAIN_PACKAGES.match(name)
            }
        )
        sys.path[:] = path


def _clear_scripted_types() -> None:
    """TorchScript caches classes and enums by name, and would reuse those of an unloaded module."""
    torch._C._jit_clear_class_registry()
    torch.jit._recursive.concrete_type_store = torch.jit._recursive.ConcreteTypeStore()
    torch.jit._state._clear_class_state()


def _get_module_files() -> dict[str, str]:
    modules = [(name, module) for name, module in list(sys.modules.items()) if isinstance(module, ModuleType)]
    return {name: file for name, module in modules if isinstance(file := vars(module).get("__file__"), str)}


def _get_package_name(name: str) -> str:
    """Each bundled sample counts as a separate package."""
    return name if name.startswith("trt_codemod.") else name.partition(".")[0]


def _unload_packages_containing(paths: set[str]) -> None:
    names = set(map(os.path.basename, paths))
    files = _get_module_files().items() if paths else ()
    stale = {
        _get_package_name(name)
        for name, file in files
        if os.path.basename(file) in names and resolve_path(file) in paths
    }
    if "torch" in stale:
        raise CodemodError("PyTorch's own source cannot be rewritten; leave it out of the paths")
    # Samples keep references to the classes of the libraries that they import.
    samples = {name for name in sys.modules if stale and name.startswith("trt_codemod.samples.")}
    _unload_packages(_add_dependents(stale) | samples)


def _add_dependents(packages: set[str]) -> set[str]:
    """Add every package that has imported from `packages`, and would keep calling the old code."""
    if not packages:
        return packages
    dependents: dict[str, set[str]] = {}
    for name, module in list(sys.modules.items()):
        dependent = _get_package_name(name)
        if (
            isinstance(module, ModuleType)
            and not _TOOLCHAIN_PACKAGES.match(dependent)
            and not dependent.startswith(("__", "trt_codemod"))
        ):
            for value in list(vars(module).values()):
                dependents.setdefault(_get_defining_package(value), set()).add(dependent)
    closure = list(packages)
    for package in closure:
        closure += dependents.get(package, set()).difference(closure)
    return set(closure)


def _get_defining_package(value: object) -> str:
    """Inspect only modules, functions and classes, since an attribute access on a lazy object may import."""
    value_type = type(value)
    if issubclass(value_type, ModuleType):
        return _get_package_name(vars(value).get("__name__", ""))
    return _get_package_name(str(value.__module__)) if issubclass(value_type, (FunctionType, type)) else ""


def _unload_packages(packages: set[str]) -> None:
    for name in list(sys.modules):
        # An operator can be registered only once, and torchvision does that in modules of their own.
        if _get_package_name(name) in packages and not name.endswith("_registrations"):
            del sys.modules[name]


@functools.cache
def _disable_project_bytecode() -> None:
    """Installed packages keep their caches, without which every child would compile them again."""
    write = SourceFileLoader.set_data

    def set_data(self: SourceFileLoader, path: str, data: Any, **options: Any) -> None:
        if _INSTALLED_PATH.search(path):
            write(self, path, data, **options)

    SourceFileLoader.set_data = set_data  # type: ignore[method-assign]
