"""Substitutes the source text that Python imports and displays for a file.

The hook patches `SourceFileLoader` itself, not `sys.meta_path`, because
`importlib.util.spec_from_file_location` never calls the finders. Bytecode caches
are neither read nor written for a replaced file.
"""

import importlib.util
import linecache
import os
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from trt_codemod.core.source import normalize_newlines, split_lines

TextProvider = Callable[[str, Path], str | None]
"""Maps a module's name and its file's real path to its text, or None for the text on disk."""

_providers: list[TextProvider] = []
_provided_texts: dict[Path, str] = {}
"""By real path, the text that `linecache` returns to `inspect`, TorchScript and tracebacks."""
_hooks: list[ExitStack] = []


@contextmanager
def overlay_sources(sources: Mapping[Path, str]) -> Iterator[None]:
    """Inside the block, the files of `sources` are imported and displayed with its texts. They need not exist.

    Modules that are already imported are not reloaded. After the block `linecache` returns the
    previous texts, so script or export a module from the overlay inside it.
    """
    texts = {_resolve_path(path): text for path, text in sources.items()}
    before = {path: _provided_texts.get(path) for path in texts}
    finder = _NewFileFinder({path for path in texts if not os.path.lexists(path)})
    with install_source_provider(lambda _name, path: texts.get(path)):
        _update_provided_texts(texts)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
        try:
            yield
        finally:
            sys.meta_path.remove(finder)
            _update_provided_texts(before)


class _NewFileFinder:
    """Finds modules that are not on disk yet. Each has the precedence that its file would have."""

    def __init__(self, paths: Collection[Path]) -> None:
        self._paths = paths

    def find_spec(self, name: str, search_path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        directories, stem = list(sys.path if search_path is None else search_path), name.rpartition(".")[2]
        for index, directory in enumerate(directories) if self._paths else ():
            path = os.path.abspath(os.path.join(directory, f"{stem}.py"))
            if _resolve_path(path) in self._paths:
                # A regular module that precedes the file takes precedence, and a namespace package does not.
                if (earlier := PathFinder.find_spec(stem, directories[: index + 1])) and earlier.loader:
                    return None
                return importlib.util.spec_from_file_location(name, path, loader=SourceFileLoader(name, path))
        return None


@contextmanager
def install_source_provider(provider: TextProvider) -> Iterator[None]:
    """Inside the block, call `provider` for the text of each module that is imported.

    `linecache` returns a provided text after the block too, until its file is imported from disk again.
    """
    if not _hooks:
        _hooks.append(_install_hooks())
    _providers.append(provider)
    try:
        yield
    finally:
        _providers.remove(provider)
        if not _providers and not _provided_texts:
            _hooks.pop().close()


def get_provided_text(path: Path) -> str | None:
    """Return the text, with LF line endings, that replaced the file at this real path in its latest import."""
    return _provided_texts.get(path)


def _resolve_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(path))


def _update_provided_texts(texts: Mapping[Path, str | None]) -> None:
    for path, text in texts.items():
        if text is None:
            _provided_texts.pop(path, None)
        else:
            _provided_texts[path] = normalize_newlines(text)
    for filename in list(linecache.cache):
        if _resolve_path(filename) in texts:
            linecache.cache.pop(filename, None)


def _install_hooks() -> ExitStack:
    disk_code, disk_source, disk_lines = SourceFileLoader.get_code, SourceFileLoader.get_source, linecache.updatecache

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        path = _resolve_path(self.path)
        for provider in _providers[::-1]:
            if (text := provider(fullname, path)) is not None:
                code = compile(normalize_newlines(text), self.path, "exec", dont_inherit=True)
                _update_provided_texts({path: text})
                return code
        if path in _provided_texts:
            _update_provided_texts({path: None})
        return disk_code(self, fullname)

    def get_source(self: SourceFileLoader, fullname: str) -> str | None:
        text = _provided_texts.get(_resolve_path(self.path))
        return disk_source(self, fullname) if text is None else text

    def update_cache(filename: str, module_globals: dict[str, Any] | None = None) -> list[str]:
        text = _provided_texts.get(_resolve_path(filename)) if filename else None
        if text is None:
            return disk_lines(filename, module_globals)
        lines = split_lines(text if text.endswith("\n") else text + "\n")
        # With no modification time, `checkcache` does not compare the entry with the disk.
        linecache.cache[filename] = (len(text), None, lines, filename)
        return lines

    cleanup = ExitStack()
    _patch_attribute(cleanup, SourceFileLoader, "get_code", get_code)
    _patch_attribute(cleanup, SourceFileLoader, "get_source", get_source)
    _patch_attribute(cleanup, linecache, "updatecache", update_cache)
    # Before 3.13 the built-in hooks read source lines directly from the disk.
    if sys.version_info < (3, 13):
        if sys.excepthook is sys.__excepthook__:
            _patch_attribute(cleanup, sys, "excepthook", traceback.print_exception)
        if threading.excepthook is getattr(threading, "__excepthook__", None):
            _patch_attribute(cleanup, threading, "excepthook", _print_thread_exception)
    return cleanup


def _patch_attribute(cleanup: ExitStack, owner: object, name: str, value: object) -> None:
    original = vars(owner).get(name)

    def restore_attribute() -> None:
        if vars(owner).get(name) is not value:  # Other code has installed a later hook.
            return
        if original is None:
            delattr(owner, name)
        else:
            setattr(owner, name, original)

    setattr(owner, name, value)
    cleanup.callback(restore_attribute)


def _print_thread_exception(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_type is not SystemExit:
        print(f"Exception in thread {failure.thread.name if failure.thread else ''}:", file=sys.stderr)
        traceback.print_exception(failure.exc_type, failure.exc_value, failure.exc_traceback)
