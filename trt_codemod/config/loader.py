"""Reads `[tool.trt-codemod]`, and overrides it with the caller's options."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast

from trt_codemod.config import validation
from trt_codemod.config.helper_module import resolve_helper_module_path
from trt_codemod.config.options import Options
from trt_codemod.config.validation import BuildSettings, NameList
from trt_codemod.core.errors import CodemodError
from trt_codemod.core.source import describe_os_error
from trt_codemod.files.discovery import anchor_pattern
from trt_codemod.profiles.bundled import is_bundled
from trt_codemod.project.boundaries import get_installed_name

_NAMES = (str | list[str], "a list of strings")
_FLAG = (bool, "true or false")
_TABLE_SCHEMA: dict[str, tuple[Any, str]] = {
    "target": _NAMES,
    "select": _NAMES,
    "extend-select": _NAMES,
    "ignore": _NAMES,
    "unsafe-fixes": _FLAG,
    "exclude": _NAMES,
    "models": _NAMES,
    "profile": (str, "the path of a file or the name of a bundled profile, in quotes"),
    "dynamic": _FLAG,
    "precision": (str, "a string"),
    "helper-module": (str, "a string"),
    "opset": (int, "an integer"),
    "settings": (dict[str, Any] | list[str], "a table"),
    "cache": _FLAG,
}
"""For each key of the table, the type that msgspec validates, and its description in TOML's terms."""

_PARSERS: dict[str, Callable[[Any], object]] = {
    "select": validation.parse_rule_names,
    "extend_select": validation.parse_rule_names,
    "ignore": validation.parse_rule_names,
    "unsafe_fixes": bool,
    "models": validation.parse_models,
    "dynamic": bool,
    "precision": validation.parse_precision,
    "helper_module": validation.parse_helper_module,
    "opset": validation.validate_opset,
    "settings": lambda settings: tuple(validation.parse_build_settings(settings).items()),
    "cache": bool,
}
"""For each keyword of `Choices` that sets the field of `Options` with the same name."""


class Choices(TypedDict, total=False):
    """The keywords of `Configuration`, for functions that pass them on."""

    target: NameList
    select: NameList
    extend_select: NameList
    ignore: NameList
    unsafe_fixes: bool | None
    exclude: NameList
    models: NameList
    config: str | os.PathLike[str] | None
    profile: str | os.PathLike[str] | None
    dynamic: bool | None
    precision: str | None
    helper_module: str | os.PathLike[str] | None
    opset: int | None
    settings: BuildSettings
    cache: bool | None


@dataclass(frozen=True)
class ResolvedSettings:
    options: Options = field(default_factory=Options)
    exclude: tuple[str, ...] = ()


class Configuration:
    """The settings of a run. Each file uses the nearest pyproject.toml that has the table.

    `choices` are the options of the command line, and override the file.
    """

    def __init__(self, **choices: Unpack[Choices]) -> None:
        if unknown := sorted(choices.keys() - Choices.__annotations__.keys()):
            raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
        self._overrides = _parse_choices(choices, Path())
        if not self._overrides.get("models"):  # click passes an empty tuple for an absent option.
            self._overrides.pop("models", None)
        self._exclude = _parse_exclude(choices.get("exclude"), Path())
        config = choices.get("config")
        self._explicit_settings = None if config is None else self._apply_overrides(_read_config_file(Path(config)))
        self._settings_by_directory: dict[Path, ResolvedSettings] = {}

    def resolve_directory_settings(self, directory: Path) -> ResolvedSettings:
        settings = self._find_settings(directory)
        if not settings.options.models or "models" in self._overrides:
            return settings
        # A virtual environment often lies below the configuration file, whose classes its packages do not define.
        if (name := get_installed_name(Path(os.path.abspath(directory)) / "__init__.py")) is None:
            return settings
        models = tuple(model for model in settings.options.models if model.partition(".")[0] == name.partition("/")[0])
        return replace(settings, options=replace(settings.options, models=models))

    def _find_settings(self, directory: Path) -> ResolvedSettings:
        if self._explicit_settings is not None:
            return self._explicit_settings
        if directory not in self._settings_by_directory:
            absolute = Path(os.path.abspath(directory))
            if absolute != directory:
                settings = self._find_settings(absolute)
            elif (file_settings := _read_pyproject(directory / "pyproject.toml")) is not None:
                settings = self._apply_overrides(file_settings)
            else:
                settings = (
                    self.resolve_default_settings()
                    if directory.parent == directory
                    else self._find_settings(directory.parent)
                )
            self._settings_by_directory[directory] = settings
        return self._settings_by_directory[directory]

    def resolve_path_settings(self, path: str | os.PathLike[str]) -> ResolvedSettings:
        return self.resolve_directory_settings(Path(path) if os.path.isdir(path) else Path(path).parent)

    def resolve_default_settings(self) -> ResolvedSettings:
        return self._apply_overrides(ResolvedSettings())

    def _apply_overrides(self, file_settings: ResolvedSettings) -> ResolvedSettings:
        overrides = Options(**self._overrides)
        # As in ruff, --select discards the file's selection, and --extend-select overrides the file's `ignore`.
        base = Options(select=overrides.select) if overrides.select else file_settings.options
        options = replace(
            replace(file_settings.options, **self._overrides),
            select=base.select,
            extend_select=base.extend_select | overrides.extend_select,
            ignore=(base.ignore - overrides.extend_select) | overrides.ignore,
            settings=tuple(dict(file_settings.options.settings + overrides.settings).items()),
        )
        if options.profile is not None and not is_bundled(options.profile):
            _validate_profile(options.profile)
        if options.helper_module is not None and options.helper_root is not None:
            resolve_helper_module_path(options.helper_module, options.helper_root)
        return ResolvedSettings(options, file_settings.exclude + self._exclude)


def filter_choices(keywords: Mapping[str, Any]) -> Choices:
    """Return those of `keywords` that `Configuration` takes."""
    return cast("Choices", {name: value for name, value in keywords.items() if name in Choices.__annotations__})


def load_settings(paths: Iterable[str | os.PathLike[str]], **keywords: Any) -> ResolvedSettings:
    """Return the settings of the first of `paths`, for a run that needs a single set. Ignore unrelated `keywords`."""
    return Configuration(**filter_choices(keywords)).resolve_path_settings(next(iter(paths), "."))


def _validate_profile(path: Path) -> None:
    """Fail early. Otherwise each file with a finding would report an invalid profile, and a clean run would not."""
    from trt_codemod.profiles.serialization import read_profile

    read_profile(path)


def _read_pyproject(path: Path) -> ResolvedSettings | None:
    if not os.path.isfile(path):
        return None
    data = _read_bytes(path)
    # Most projects have no table, and their file is ignored, valid or not.
    if b"codemod" not in data.replace(b"\0", b"").lower():
        return None
    table = _find_tool_table(_parse_toml(data, path), path)
    return None if table is None else _convert_table(table, path)


def _read_config_file(path: Path) -> ResolvedSettings:
    document = _parse_toml(_read_bytes(path), path)
    table = _find_tool_table(document, path)
    if table is None and (path.name == "pyproject.toml" or "tool" in document):
        raise CodemodError(f"{path}: has no [tool.trt-codemod] table")
    return _convert_table(document if table is None else table, path)


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise CodemodError(f"{path}: cannot read: {describe_os_error(error)}") from None


def _parse_toml(data: bytes, path: Path) -> dict[str, Any]:
    import tomllib

    try:
        document: dict[str, Any] = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise CodemodError(f"{path}: not UTF-8, which TOML requires; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CodemodError(f"{path}: invalid TOML: {error}") from None
    return document


def _find_tool_table(document: dict[str, Any], path: Path) -> dict[str, Any] | None:
    tools = document.get("tool")
    for name, table in tools.items() if isinstance(tools, dict) else ():
        if name.lower().replace("_", "-") != "trt-codemod":
            continue
        if name != "trt-codemod" or not isinstance(table, dict):
            raise CodemodError(f"{path}: write tool.{name} as the table [tool.trt-codemod]")
        return table
    return None


def _convert_table(table: dict[str, Any], path: Path) -> ResolvedSettings:
    try:
        choices = {key.replace("-", "_"): _validate_entry(key, value) for key, value in table.items()}
        options = Options(**_parse_choices(choices, path.parent))
        if "target" in table and not options.named_targets:
            raise CodemodError("'target' is empty; omit it to select all targets")
    except CodemodError as error:
        raise CodemodError(f"{path}: {error}") from None
    return ResolvedSettings(options, _parse_exclude(table.get("exclude"), path.parent))


def _validate_entry(key: str, value: object) -> object:
    import msgspec

    if key not in _TABLE_SCHEMA:
        raise validation.build_unknown_name_error("key", key, _TABLE_SCHEMA)
    expected_type, description = _TABLE_SCHEMA[key]
    try:
        return msgspec.convert(value, expected_type)
    except msgspec.ValidationError:
        raise CodemodError(f"'{key}' must be {description}, not {value!r}") from None


def _parse_choices(choices: Mapping[str, Any], directory: Path) -> dict[str, Any]:
    """Return the fields of `Options` that `choices` sets. Relative paths in `choices` start at `directory`."""
    fields = {name: parse(choices[name]) for name, parse in _PARSERS.items() if choices.get(name) is not None}
    if targets := validation.parse_targets(choices.get("target")):
        fields |= {"targets": targets, "named_targets": True}
    if choices.get("profile") is not None:
        fields["profile"] = validation.resolve_profile_path(choices["profile"], directory)
    if "helper_module" in fields:
        fields["helper_root"] = Path(os.path.abspath(directory))
    return fields


def _parse_exclude(patterns: NameList, directory: Path) -> tuple[str, ...]:
    return tuple(anchor_pattern(pattern, directory) for pattern in validation.split_names(patterns))
