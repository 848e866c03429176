"""Generates and writes the files with which `trt-codemod init` sets up a project."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from trt_codemod.config import validation
from trt_codemod.config.helper_module import resolve_helper_module_path, suggest_helper_module
from trt_codemod.config.loader import Configuration
from trt_codemod.core.errors import CodemodError
from trt_codemod.core.source import describe_os_error, normalize_newlines
from trt_codemod.files.atomic_write import replace_content
from trt_codemod.profiles.bundled import detect_installed_profile, is_bundled
from trt_codemod.project.registry import ProjectRegistry
from trt_codemod.scaffold.pre_commit import HookCommand, add_hook
from trt_codemod.scaffold.pyproject import read_tool_table, set_table_keys
from trt_codemod.scaffold.recipe_template import render_recipe_template

RECIPE_FILE = "trt_recipe.py"


class GeneratedFile(NamedTuple):
    """The current and the new content of one file."""

    path: Path
    before: bytes | None
    """None if the file does not exist."""
    after: bytes


class ProjectSetup:
    """The project in `directory`, by default the nearest directory of the repository with a pyproject.toml."""

    def __init__(self, directory: Path | None = None) -> None:
        start = Path(os.path.abspath(directory or "."))
        ancestors = [start, *start.parents]
        repository_root = next((path for path in ancestors if (path / ".git").exists()), start)
        candidates = ancestors[: ancestors.index(repository_root) + 1] if directory is None else []
        self.directory = next((path for path in candidates if (path / "pyproject.toml").is_file()), start)
        self._pyproject_path = _make_relative_path(self.directory / "pyproject.toml")
        self._hook_config_path = _make_relative_path(repository_root / ".pre-commit-config.yaml")
        self.table: dict[str, Any] = {}
        """The current content of `[tool.trt-codemod]`."""
        _edit_file_text(self._pyproject_path, self._read_table)
        Configuration().resolve_directory_settings(self.directory)  # Raises CodemodError for an invalid table.

    def _read_table(self, text: str) -> str:
        self.table = read_tool_table(text) or {}
        return text

    def compute_changed_keys(
        self,
        *,
        target: Iterable[str] = (),
        models: Iterable[str] = (),
        dynamic: bool | None = None,
        precision: str | None = None,
        helper_module: str | None = None,
        profile: str | None = None,
    ) -> dict[str, Any]:
        """The keys to set: what the arguments change, and a helper module and a profile if the table has none."""
        values = {
            "target": list(validation.parse_targets(target)) or None,
            "models": self._validate_models(models) or None,
            "dynamic": dynamic,
            "precision": validation.parse_precision(precision),
            "helper-module": helper_module if helper_module is None else self._normalize_helper_module(helper_module),
            "profile": profile if profile is None else self._normalize_profile(profile),
        }
        if helper_module is None and "helper-module" not in self.table:
            values["helper-module"] = suggest_helper_module(self.directory)
        if profile is None and "profile" not in self.table:
            values["profile"] = detect_installed_profile()
        return {key: value for key, value in values.items() if value not in (None, self.table.get(key))}

    def _validate_models(self, names: Iterable[str]) -> list[str]:
        if models := validation.parse_models(names):
            ProjectRegistry().compute_model_scope(self.directory.resolve() / RECIPE_FILE, models)
        return list(models)

    def _normalize_helper_module(self, name: str) -> str:
        validation.parse_helper_module(name)
        name = self._make_project_path(name) if name.endswith(".py") else name
        resolve_helper_module_path(name, self.directory)
        return name

    def _normalize_profile(self, name: str) -> str:
        path = Configuration(profile=name).resolve_default_settings().options.profile
        return name if path is None or is_bundled(path) else self._make_project_path(path)

    def _make_project_path(self, path: str | Path) -> str:
        """`path` is relative to the working directory, but a path in the table is relative to the project."""
        return Path(os.path.relpath(path, self.directory)).as_posix()

    def generate_configuration(self, keys: Mapping[str, Any]) -> GeneratedFile:
        return _edit_file_text(self._pyproject_path, lambda text: set_table_keys(text, keys) if keys else text)

    def generate_hook_config(self, command: HookCommand | None = None) -> GeneratedFile:
        return _edit_file_text(self._hook_config_path, lambda text: add_hook(text, command))

    def generate_recipe(self, keys: Mapping[str, Any]) -> GeneratedFile:
        path, table = _make_relative_path(self.directory / RECIPE_FILE), {**self.table, **keys}
        if (before := _read_optional_file(path)) is not None:
            return GeneratedFile(path, before, before)
        text = render_recipe_template(dynamic=table.get("dynamic", False))
        return GeneratedFile(path, None, text.encode())


def write_generated_file(file: GeneratedFile) -> list[str]:
    """Write `file` if its content changes, and return any warnings."""
    return [] if file.before == file.after else replace_content(file.path, file.before, file.after)


def _make_relative_path(path: Path) -> Path:
    return Path(os.path.relpath(path))


def _read_optional_file(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise CodemodError(f"{path}: cannot read: {describe_os_error(error)}") from None


def _edit_file_text(path: Path, edit: Callable[[str], str]) -> GeneratedFile:
    """`edit` sees line feeds and no byte order mark. The file keeps its own."""
    before = _read_optional_file(path)
    try:
        old = (before or b"").decode("utf-8-sig")
        new = _restore_line_endings(old, edit(normalize_newlines(old)))
    except UnicodeDecodeError:
        raise CodemodError(f"{path}: not UTF-8; save it as UTF-8") from None
    except CodemodError as error:
        raise CodemodError(f"{path}: {error}") from None
    return GeneratedFile(
        path, before, new.encode("utf-8-sig" if (before or b"").startswith(codecs.BOM_UTF8) else "utf-8")
    )


def _restore_line_endings(old: str, new: str) -> str:
    """Each line that `old` has too keeps its ending, and a new line takes the ending of the line above it."""
    endings_by_line: dict[str, list[str]] = {}
    for line, ending in re.findall(r"([^\r\n]*)(\r\n|\r|\n)", old):
        endings_by_line.setdefault(line, []).append(ending)
    ending = next(iter(endings_by_line.values()), ["\n"])[0]
    *lines, last = new.split("\n")
    output_lines = []
    for line in lines:
        ending = endings_by_line[line].pop(0) if endings_by_line.get(line) else ending
        output_lines.append(line + ending)
    return "".join(output_lines) + last
