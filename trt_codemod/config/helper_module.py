"""The `helper-module` setting: resolves its value to a file, and suggests a value for a project."""

from __future__ import annotations

import os
from pathlib import Path

from trt_codemod.config.options import Options
from trt_codemod.core.errors import CodemodError

_SOURCE_DIRECTORIES = (".", "src", "lib", "python")
_AUXILIARY_PACKAGES = ("test", "tests", "doc", "docs", "examples", "benchmarks", "scripts", "tools")
_DEFAULT_MODULE_NAME = "_trt_helpers"


def resolve_helper_module_path(name: str, root: Path) -> Path:
    """Return the real path of the module `name`. Its directory must exist, but the file need not."""
    if name.endswith(".py"):
        candidates = [root / name]
    else:
        *packages, last = name.split(".")
        candidates = [root.joinpath(directory, *packages, f"{last}.py") for directory in _SOURCE_DIRECTORIES]
        if packages and root.name == packages[0]:  # The setting was given inside the package.
            candidates.append(root.joinpath(*packages[1:], f"{last}.py"))
    usable = [path for path in candidates if os.path.isdir(path.parent)]
    if not usable:
        raise CodemodError(
            f"the helper module {name!r} has no directory: {candidates[0].parent} does not exist; "
            "name a module in one of your packages, or give the path of a .py file"
        )
    path = Path(os.path.realpath(max(usable, key=_rank_candidate)))
    if path.stem == "__init__" or os.path.isfile(path.with_suffix("") / "__init__.py"):
        raise CodemodError(
            f"the helper module {name!r} is a package; name a module inside it, such as {_DEFAULT_MODULE_NAME}"
        )
    if os.path.lexists(path) and not os.path.isfile(path):
        raise CodemodError(f"the helper module {path} is not a regular file")
    return path


def locate_helper_module(options: Options) -> Path | None:
    """Return the real path of the helper module that `options` name, if they name one."""
    name = options.helper_module
    return None if name is None else resolve_helper_module_path(name, options.helper_root or Path.cwd())


def _rank_candidate(path: Path) -> tuple[bool, bool]:
    return os.path.exists(path), os.path.exists(path.with_name("__init__.py"))


def suggest_helper_module(directory: Path) -> str | None:
    """Return a value of the setting for the project in `directory`, or None if it has no Python files."""
    markers = [marker for source in _SOURCE_DIRECTORIES for marker in sorted(directory.glob(f"{source}/*/__init__.py"))]
    packages = [marker.parent for marker in markers if marker.parent.name.isidentifier()]
    packages = [package for package in packages if package.name not in _AUXILIARY_PACKAGES]
    if packages:
        return f"{max(packages, key=_count_model_files).name}.{_DEFAULT_MODULE_NAME}"
    return _DEFAULT_MODULE_NAME if any(directory.glob("*.py")) or any(directory.glob("*/*.py")) else None


def _count_model_files(package: Path) -> int:
    return sum(b"forward" in path.read_bytes() for path in package.rglob("*.py") if path.is_file())
