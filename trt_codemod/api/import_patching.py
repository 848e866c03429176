"""Rewrites packages as they are imported, without changing their files."""

import importlib.util
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, Unpack

from trt_codemod.config.loader import Choices, Configuration
from trt_codemod.core.errors import CodemodError
from trt_codemod.core.source import normalize_newlines
from trt_codemod.files.discovery import is_excluded
from trt_codemod.files.import_hook import get_provided_text, install_source_provider
from trt_codemod.linter.file_runner import FileRunner, FileTask
from trt_codemod.linter.report import Change, FileReport, Report
from trt_codemod.linter.saved_patch import SavedPatch


class _ActivePatch(NamedTuple):
    changes: dict[Path, Change]
    """By the real path of the module."""
    import_hook: ExitStack


_PATCHED_MODULE_SPECS: dict[str, object] = {}
"""By module name, the spec of each module that was imported through `patched`."""
_ACTIVE_PATCHES: dict[Path, _ActivePatch] = {}
"""By the real path of the patch file. They stay active until the process exits."""


@contextmanager
def patched(
    *packages: str, patch: str | os.PathLike[str] | None = None, **choices: Unpack[Choices]
) -> Iterator[Report]:
    """Rewrites the modules of these packages that are imported inside the block.

    With `patch`, a file that `repair` wrote, they get its edits and no others. Entering the block raises CodemodError
    unless the whole patch applies, and the patch stays active for imports after the block.
    TorchScript, `inspect` and tracebacks see the rewritten source, after the block too.
    The report grows with each import.
    """
    _validate_packages(packages)
    configuration, runner, report = Configuration(**choices), FileRunner(), Report()
    if patch is not None:
        with _activate_patch(SavedPatch(Path(patch)), packages, report):
            yield report
        return

    def rewrite_module(name: str, path: Path) -> str | None:
        if not _record_import(name, packages) or any(path in active.changes for active in _ACTIVE_PATCHES.values()):
            return None
        settings = configuration.resolve_path_settings(path)
        if is_excluded(path, settings.exclude):
            return None
        file = runner.create_report(FileTask(path, settings.options, rewrite=True))
        report.files.append(file)
        if file.error:
            warnings.warn(f"trt-codemod imports this file unchanged: {file.error}", stacklevel=1)
        return file.change.text if file.change else None

    with install_source_provider(rewrite_module):
        yield report
    for package in packages:
        if not any(_is_in_packages(name, (package,)) for name in _PATCHED_MODULE_SPECS):
            warnings.warn(f"nothing from {package} was imported inside the `patched` block", stacklevel=3)


@contextmanager
def _activate_patch(patch: SavedPatch, packages: tuple[str, ...], report: Report) -> Iterator[None]:
    changes, is_inside_block = _validate_patch(patch, packages), True

    def patch_module(name: str, path: Path) -> str | None:
        _record_import(name, packages)
        # The block may put another copy of the package on `sys.path`.
        if is_inside_block and name in patch.sections and path not in changes:
            changes[path] = patch.build_change(name, path)
        if path not in changes:
            return None
        report.files.append(FileReport(path, change=changes[path]))
        return changes[path].text

    import_hook = ExitStack()
    import_hook.enter_context(install_source_provider(patch_module))
    if previous := _ACTIVE_PATCHES.get(patch.file.resolve()):
        previous.import_hook.close()
    _ACTIVE_PATCHES[patch.file.resolve()] = _ActivePatch(changes, import_hook)
    try:
        yield
    finally:
        is_inside_block = False


def _validate_patch(patch: SavedPatch, packages: tuple[str, ...]) -> dict[Path, Change]:
    """Return the change of each module by its real path. Raise CodemodError if any edit would not take effect."""
    changes = {}
    for name in patch.sections:
        if not _is_in_packages(name, packages):
            raise CodemodError(
                f"{patch.file} edits {name}, which is outside {', '.join(packages)}; "
                "pass `patched` every package that the patch edits"
            )
        path = patch.locate_module(name)
        change = changes[path] = patch.build_change(name, path)
        if name in sys.modules and get_provided_text(path) != normalize_newlines(change.text):
            raise CodemodError(f"{name} is already imported without the edits of {patch.file}")
        for other_file, active in _ACTIVE_PATCHES.items():
            if other_file != patch.file.resolve() and active.changes.get(path, change).text != change.text:
                raise CodemodError(f"{patch.file} edits {name}, for which {other_file} is already active")
    return changes


def _record_import(name: str, packages: tuple[str, ...]) -> bool:
    """Record the module's spec if it belongs to `packages`, and return whether it does."""
    if is_included := _is_in_packages(name, packages):
        _PATCHED_MODULE_SPECS[name] = getattr(sys.modules.get(name), "__spec__", None)
    return is_included


def _is_in_packages(name: str, packages: tuple[str, ...]) -> bool:
    return any(name == package or name.startswith(package + ".") for package in packages)


def _validate_packages(packages: tuple[str, ...]) -> None:
    if not packages:
        raise CodemodError('name the packages to rewrite, as in patched("timm")')
    for package in packages:
        if not isinstance(package, str) or not all(part.isidentifier() for part in package.split(".")):
            raise CodemodError(f"{package!r} is not a module name; give the name as `import` takes it, in a string")
        top_level_name = package.partition(".")[0]
        if top_level_name not in sys.modules and importlib.util.find_spec(top_level_name) is None:
            raise CodemodError(f"no module named {top_level_name!r}")
    for name, module in list(sys.modules.items()):
        # A lazy package replaces its own module object, but keeps the spec.
        spec = getattr(module, "__spec__", None) if _is_in_packages(name, packages) else None
        if spec is not None and str(spec.origin).endswith(".py") and _PATCHED_MODULE_SPECS.get(spec.name) is not spec:
            raise CodemodError(f"{name} is already imported; import it for the first time inside the `patched` block")
